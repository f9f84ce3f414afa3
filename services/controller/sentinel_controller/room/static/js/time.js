// Times as people read them. "Now" is the server's, since a phone's clock decides no expiry.

import { h } from "./dom.js";

const HOURS = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const MINUTE = new Intl.DateTimeFormat("en", HOURS);
const SECOND = new Intl.DateTimeFormat("en", { ...HOURS, second: "2-digit" });
const DAY = new Intl.DateTimeFormat("en", { day: "numeric", month: "short", year: "numeric" });
const ZONE = new Intl.DateTimeFormat("en", { timeZoneName: "short" });

let skew = 0;

export const setClock = (serverTime) => (skew = Date.parse(serverTime) - Date.now());
export const now = () => Date.now() + skew;
export const minute = (time) => MINUTE.format(new Date(time));
export const second = (time) => SECOND.format(new Date(time));
export const day = (time) => DAY.format(new Date(time));
export const zone = () => ZONE.formatToParts().find((part) => part.type === "timeZoneName").value;
export const moment = (time) => `${day(time)}, ${minute(time)} ${zone()}`;

export function span(seconds) {
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

const WORDINGS = {
  ago(time) {
    const seconds = (now() - time) / 1000;
    return seconds < 60 ? "just now" : `${span(seconds)} ago`;
  },
  left(time) {
    const seconds = Math.ceil((time - now()) / 1000);
    if (seconds <= 0) return "Expired";
    if (seconds >= 5400) return `${span(seconds)} left`;
    return `${Math.floor(seconds / 60)} min ${String(seconds % 60).padStart(2, "0")} s left`;
  },
};

const ticking = (wording) => (time) =>
  h("time", { datetime: time, title: moment(time), "data-tick": wording }, WORDINGS[wording](Date.parse(time)));

export const ago = ticking("ago");
export const left = ticking("left");

setInterval(() => {
  for (const element of document.querySelectorAll("time[data-tick]")) {
    const text = WORDINGS[element.dataset.tick](Date.parse(element.dateTime));
    if (element.textContent !== text) element.textContent = text;
  }
}, 1000);
