// Ties the connection to the picture, the figures and the list of targets.

import { Connection } from "./connection.js";
import { View } from "./view.js";

const SILENCE_MS = 1500;
const NOTICE_MS = 5000;
const FEEDS = {
  connecting: ["Connecting", "Waiting for video…"],
  live: ["Live", ""],
  silent: ["No video", "No video is arriving. Targets are searched for again once it is back."],
  offline: ["Offline", "The tracker cannot be reached. Trying again…"],
};

const element = (id) => document.getElementById(id);
const cards = new Map();
let lastSecond = [];
let lastFrameMs = null;
let noticeTimer;

const connection = new Connection({ onFrame, onAnswer, isHolding: () => view.isPressed });
const view = new View(element("picture"), (pick, withShift) =>
  connection.send({ ...pick, add: withShift || element("add").checked }),
);
element("drop-all").onclick = () => connection.send({ drop: "all" });
setInterval(showFigures, 500);

function onFrame(status, picture) {
  lastFrameMs = performance.now();
  lastSecond.push({ atMs: lastFrameMs, latencyMs: status.latency_ms });
  view.show(status, picture);
  element("size").textContent = status.size.join(" × ");
  showTargets(status.targets);
  showFeed("live");
}

function onAnswer({ error }) {
  Object.assign(element("notice"), { hidden: !error, textContent: error ?? "" });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (element("notice").hidden = true), NOTICE_MS);
}

function showFeed(name) {
  if (document.body.dataset.feed === name) return;
  document.body.dataset.feed = name;
  [element("feed").textContent, element("outage").textContent] = FEEDS[name];
}

function showFigures() {
  const nowMs = performance.now();
  lastSecond = lastSecond.filter(({ atMs }) => nowMs - atMs < 1000);
  const latencies = lastSecond.map(({ latencyMs }) => latencyMs).sort((a, b) => a - b);
  const median = latencies[latencies.length >> 1];
  element("rate").textContent = `${lastSecond.length} fps`;
  element("latency").textContent = latencies.length ? `${median.toFixed(1)} ms` : "–";
  if (!connection.isOpen) showFeed("offline");
  else if (lastFrameMs === null) showFeed("connecting");
  else if (nowMs - lastFrameMs > SILENCE_MS) showFeed("silent");
}

// Cards are kept from frame to frame, so that a press on one is not lost.
function showTargets(targets) {
  for (const [id, card] of cards) {
    if (targets.some((target) => target.id === id)) continue;
    card.remove();
    cards.delete(id);
  }
  for (const { id, state, box, confidence, parts } of targets) {
    const card = cards.get(id) ?? addCard(id);
    const seen = parts.length ? ` · ${parts.length} part${parts.length > 1 ? "s" : ""}` : "";
    card.dataset.state = card.querySelector(".state").textContent = state;
    card.querySelector("progress").value = confidence;
    card.querySelector(".confidence").textContent = `${Math.round(confidence * 100)}%`;
    card.querySelector(".detail").textContent = box
      ? `${box.slice(2).map(Math.round).join(" × ")} px${seen}`
      : "Searching the picture";
  }
  element("count").textContent = targets.length;
  element("drop-all").disabled = !targets.length;
}

function addCard(id) {
  const card = element("target").content.firstElementChild.cloneNode(true);
  card.querySelector(".id").textContent = id;
  Object.assign(card.querySelector(".drop"), {
    ariaLabel: `Drop target ${id}`,
    onclick: () => connection.send({ drop: id }),
  });
  element("targets").append(card);
  cards.set(id, card);
  return card;
}
