// The live page. It asks for the next state when it has drawn the last, so it never falls behind.

import { drawClasses, drawPicture, drawTrace } from "./draw.js";

const LAMPS = {
  sync: ["Sync", ["sync", "overrun"]],
  saturation: ["Saturation", ["saturated"]],
  signal: ["Signal", ["noisy", "no-signal", "off-scale"]],
};
const ALARM_MS = 1500;
const $ = (selector) => document.querySelector(selector);
const asked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const figure = (value, scale = 1) => (value == null ? "–" : (scale * value).toFixed(scale * value < 100 ? 1 : 0));

let model = null;
let frame = null; // the newest
let recent = []; // the results that are averaged
let shown = null;
let command = "next";
let problem = "";
const alarms = {};

function connect() {
  const address = new URL("live", location.href);
  address.protocol = location.protocol.replace("http", "ws");
  address.searchParams.set("model", asked.get("model") ?? "");
  const token = [...(asked.get("token") ?? "")].map((c) => c.charCodeAt(0).toString(16)).join("");
  const socket = new WebSocket(address, ["spc-live", ...(token ? [`token.${token}`] : [])]);
  socket.binaryType = "arraybuffer";
  const ask = () => {
    socket.send(command);
    command = "next";
  };
  socket.onopen = ask;
  socket.onmessage = ({ data }) => {
    const length = new DataView(data).getUint32(0, true);
    show(JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, length))), new Float32Array(data, 4 + length));
    ask();
  };
  socket.onclose = () => {
    recent = [];
    command = "next";
    $("#record").disabled = true;
    for (const id of Object.keys(LAMPS)) $(`#${id}`).className = "lamp";
    for (const id of ["rate", "latency", "error"]) $(`#${id}`).value = "–";
    lamp("#link", "Disconnected", false);
    notice("Not connected", "The program has stopped, or it needs its token: end this page's address in #token=TOKEN.", true);
    setTimeout(connect, 1000);
  };
}

function show(state, values) {
  const rig = state.frame_s !== null;
  document.body.classList.toggle("served", !rig);
  $("#title").textContent = state.models.length > 1 ? "" : state.title;
  if (state.models.length > 1 && $("#model").hidden) {
    $("#model").append(...state.models.map((name) => new Option(name)));
    $("#model").hidden = false;
  }
  if (state.model !== model) {
    model = $("#model").value = state.model;
    recent = [];
  }
  if (state.frame) showFrame(state.frame, values, rig);

  const stale = state.age_s > 2 + 2 * (state.frame_s ?? 0);
  const total = sum(Object.values(state.counts));
  if (!total || !frame) notice("Waiting for the first frame", rig ? "" : "Send some with spc-run --decoder and this page's address.");
  else if (stale) notice(`No frame for ${state.age_s.toFixed(0)} s`, "");
  else if (frame.status !== "good") notice(`Bad frame: ${frame.status}`, frame.advice, true);
  else notice();
  if (stale) recent = [];
  lamp("#link", total && !stale ? "Live" : "Idle", total && !stale ? true : null);
  $("#rate").value = figure(stale ? 0 : state.frames_per_s);
  $("#latency").value = figure(state.latency_s, 1000);
  $("#frames").value = total;

  for (const [id, [name, statuses]] of Object.entries(LAMPS)) {
    const count = sum(statuses.map((status) => state.counts[status] ?? 0));
    const alarm = (alarms[id] ??= { count, until: 0 });
    if (count > alarm.count) alarm.until = Date.now() + ALARM_MS;
    alarm.count = count;
    const alarmed = Date.now() < alarm.until || statuses.includes(frame?.status);
    lamp(`#${id}`, count ? `${name} · ${count} bad` : `${name} OK`, total ? !alarmed : null);
  }

  const file = state.tape?.file;
  problem = state.problem ?? problem;
  Object.assign($("#record"), { disabled: !state.tape, textContent: file ? "Stop" : "Record", ariaPressed: String(Boolean(file)) });
  if (problem) $("#tape").textContent = problem;
  else if (file) $("#tape").textContent = `${file}: ${state.tape.frames ?? 0} frames`;
}

function showFrame(facts, values, rig) {
  if (String(facts.shape) !== String(frame?.shape)) recent = [];
  frame = facts;
  const split = values.length - 3 * facts.points;
  const trace = [0, 1, 2].map((row) => values.subarray(split + row * facts.points, split + (row + 1) * facts.points));
  drawTrace($("#trace"), trace, facts);
  $("#trace-title").textContent = !rig ? "Measurements" : `Photodiode${facts.paired ? " · each pair and its mean" : ""}`;
  $("#error").value = figure(facts.error, 100);
  if (facts.range_v && facts.points) {
    // A range that is not about zero is measured from its lower end.
    const [low, high] = facts.range_v;
    const zero = low < 0 && high > 0 ? 0 : low;
    const used = Math.max((Math.max(...trace[1]) - zero) / (high - zero), zero === low ? 0 : Math.min(...trace[0]) / low);
    $("#level meter").value = used;
    $("#level span").textContent = `${(100 * used).toFixed(0)}%`;
  }
  $("#picture").hidden = facts.status !== "good" || Boolean(facts.class_names);
  $("#classes").hidden = facts.status !== "good" || !facts.class_names;
  $("#caption").textContent = `frame ${facts.index}`;
  if (facts.status !== "good") return;

  recent = [...recent, values.subarray(0, split)].slice(-$("#average :checked").value);
  shown = new Float32Array(split);
  for (const result of recent) result.forEach((value, place) => (shown[place] += value / recent.length));
  if (facts.class_names) drawClasses($("#classes"), shown, facts.class_names);
  else drawPicture($("#picture"), shown, facts.shape);
  $("#caption").textContent += [
    facts.class_names ? "" : ` · ${facts.shape[1]}×${facts.shape[0]}`,
    recent.length > 1 ? ` · mean of ${recent.length}` : facts.psnr_db ? ` · ${facts.psnr_db.toFixed(1)} dB` : "",
  ].join("");
}

function notice(heading, text, bad = false) {
  Object.assign($("#notice"), { hidden: !heading, className: bad ? "bad" : "" });
  $("#notice strong").textContent = heading ?? "";
  $("#notice p").textContent = text ?? "";
  $("#stage").classList.toggle("stale", Boolean(heading));
  $("#snapshot").disabled = Boolean(heading);
}

function lamp(selector, text, good) {
  Object.assign($(selector), { textContent: text, className: `lamp ${good === null ? "" : good ? "good" : "bad"}` });
}

$("#snapshot").onclick = () => {
  const link = document.createElement("a");
  if (frame.class_names) {
    const chances = Object.fromEntries(frame.class_names.map((name, number) => [name, shown[number]]));
    link.href = `data:application/json,${encodeURIComponent(JSON.stringify(chances, null, 2))}`;
  } else {
    link.href = $("#picture").toDataURL();
  }
  link.download = `frame-${frame.index}.${frame.class_names ? "json" : "png"}`;
  link.click();
};
$("#record").onclick = () => {
  command = $("#record").ariaPressed === "true" ? "stop" : "record";
  problem = "";
};
$("#model").onchange = () => {
  asked.set("model", $("#model").value);
  location.hash = asked;
};
onhashchange = () => location.reload();
connect();
