"use strict";

/** The bytes that page.py packed into an attribute. */
async function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackJson(packed) {
  return JSON.parse(new TextDecoder().decode(await unpack(packed)));
}

/** Puts off `load` until its result is first needed. */
function once(load) {
  let result;
  return () => (result ??= load());
}

/** An element that holds `text`. The page is only ever given text, and never markup. */
function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function download(name, address) {
  Object.assign(element("a"), { download: name, href: address }).click();
}

function downloadCsv(name, content) {
  const address = URL.createObjectURL(new Blob([content], { type: "text/csv" }));
  download(`${name}.csv`, address);
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}

/** Text that a spreadsheet would take for a formula gets an apostrophe. A plain number stays a number. */
function csvCell(text) {
  if (/^-?\d{1,3}(,\d{3})+$/.test(text)) return text.replaceAll(",", "");
  if (/^[-+]?\d+(\.\d+)?(e[-+]\d+)?$/.test(text)) return text;
  return `"${(/^\s*[=+\-@]|^[\t\r]/.test(text) ? "'" : "") + text.replaceAll('"', '""')}"`;
}

function csv(rows) {
  return "\ufeff" + rows.map((row) => row.map(csvCell).join(",") + "\r\n").join("");
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
