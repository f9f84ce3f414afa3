// Questions that several views ask of Investigation State.

export const holders = (found) => found.assignments.filter((held) => !held.end);
export const commander = (found) => holders(found).find((held) => held.role === "commander")?.person;
export const pending = (found) => found.approval_requests.filter((request) => request.state === "pending");
export const requestOf = (found, id) => found.approval_requests.find((request) => request.id === id);
export const changesSomething = (request) => Boolean(request.snapshot.action.component);

export function evidenceOf(found, ids) {
  const byId = new Map(found.evidence.map((one) => [one.id, one]));
  return ids.map((id) => byId.get(id)).filter(Boolean);
}
