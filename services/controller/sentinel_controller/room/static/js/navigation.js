// Moving between pages without a reload. main.js hears of both events.

export function go(address) {
  history.pushState(null, "", address);
  dispatchEvent(new Event("moved"));
}

export const refresh = () => dispatchEvent(new Event("refresh"));

export function withQuery(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return location.pathname + (query.size ? `?${query}` : "");
}

export const asked = (name) => new URLSearchParams(location.search).get(name) ?? "";
export const offset = () => Math.max(0, Number.parseInt(asked("offset")) || 0);

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download], [data-leaves])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
