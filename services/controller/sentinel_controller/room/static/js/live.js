// The WebSocket. It reconnects until stopped, and takes silence for a dropped connection.

import { setClock } from "./time.js";

const SILENCE_MS = 15_000;
const LONGEST_PAUSE_MS = 5000;

// Answers a function that stops listening.
export function listen({ onEvent, onState }) {
  let socket, timer;
  let failures = 0;

  function connect() {
    hangUp();
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/v1/events`);
    socket.onclose = dropped;
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      failures = 0;
      after(SILENCE_MS, dropped);
      if (!event.incident_id) setClock(event.timestamp);
      onState("live");
      onEvent(event);
    };
    after(SILENCE_MS, dropped);
  }

  function dropped() {
    hangUp();
    after(Math.min(250 * 2 ** failures++, LONGEST_PAUSE_MS) * (0.75 + Math.random() / 2), connect);
    onState("dropped");
  }

  function hangUp() {
    clearTimeout(timer);
    if (!socket) return;
    socket.onclose = socket.onmessage = null;
    socket.close();
  }

  function after(milliseconds, then) {
    clearTimeout(timer);
    timer = setTimeout(then, milliseconds);
  }

  // A phone that slept keeps a socket that looks open and is dead.
  const woken = () => document.hidden || connect();
  const stopped = new AbortController();
  document.addEventListener("visibilitychange", woken, { signal: stopped.signal });
  addEventListener("online", connect, { signal: stopped.signal });
  addEventListener("offline", dropped, { signal: stopped.signal });
  connect();
  return () => {
    stopped.abort();
    hangUp();
  };
}
