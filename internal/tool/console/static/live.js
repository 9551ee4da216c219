// Keeps #live current by fetching the page again. Everything else works without script.
"use strict";

const pause = 2000;
const timeout = 10000; // longer than the server's own, whose answer says more
const follow = document.getElementById("follow");
let updated = new Date();

/**
 * Makes a node like another, changing as little as it can, so that focus, scrolling and what is open all stay.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    /** @param {Node} node */
    const alike = (node) => node.nodeName === child.nodeName && node.id === child.id;
    let match = next;
    // Space between elements is alike everywhere, so only an element looks further ahead.
    while (match && !alike(match)) match = child instanceof Element ? match.nextSibling : null;
    if (!match) {
      old.insertBefore(child, next);
      continue;
    }
    while (next !== match) next = drop(next);
    morph(match, child);
    next = match.nextSibling;
  }
  while (next) next = drop(next);
}

/**
 * @param {ChildNode} node
 * @returns {ChildNode | null} the one after it
 */
function drop(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

/** @returns {Promise<string>} why the page could not be brought up to date, or "" */
async function refresh() {
  let page;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(timeout) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return "The console is not answering.";
  }
  const [old, fresh] = [document, page].map((d) => d.getElementById("live"));
  if (!fresh) return page.getElementById("problem")?.textContent ?? "It is no longer there.";
  if (!old) location.reload(); // this was the page of an error that has passed
  else morph(old, fresh);
  return "";
}

/** @returns {Promise<void>} */
async function poll() {
  const stale = document.getElementById("stale");
  if (follow.checked && !document.hidden) {
    const problem = await refresh();
    if (!problem) updated = new Date();
    stale.hidden = !problem || !document.getElementById("live");
    stale.textContent = `${problem} This page is as of ${clock(updated)}, and keeps trying.`;
  }
  const live = follow.checked && stale.hidden && document.getElementById("live");
  document.getElementById("freshness").textContent = `${live ? "Live" : "Not live"}, updated ${clock(updated)}`;
  if (document.getElementById("live")?.hasAttribute("data-settled")) follow.parentElement.remove();
  else setTimeout(poll, pause);
}

/**
 * @param {Date} time
 * @returns {string}
 */
function clock(time) {
  return time.toISOString().slice(11, 19);
}

if (follow) setTimeout(poll, pause / 2);

// After Back, a browser puts in a form what was typed last, and not what the page shows.
addEventListener("pageshow", () => setTimeout(() => document.querySelectorAll("form").forEach((form) => form.reset())));
