// Keeps #live current by fetching the page again. Everything else works without script.
"use strict";

const follow = document.getElementById("follow");
let shown = document.getElementById("live")?.outerHTML;

/** @returns {Promise<void>} */
async function refresh() {
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("live");
  if (fresh.outerHTML === shown) return;
  shown = fresh.outerHTML;

  const old = document.getElementById("live");
  const opened = [...old.querySelectorAll("details[open]")].map((details) => details.parentElement.textContent);
  for (const details of fresh.querySelectorAll("details")) {
    details.open = opened.includes(details.parentElement.textContent);
  }
  const focused = old.contains(document.activeElement) ? document.activeElement.outerHTML : null;
  old.replaceWith(fresh);
  [...fresh.querySelectorAll("a, button, summary")].find((control) => control.outerHTML === focused)?.focus({ preventScroll: true });
}

/** @returns {Promise<void>} */
async function poll() {
  if (follow.checked && !document.hidden) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  if (document.getElementById("live").hasAttribute("data-settled")) {
    follow.parentElement.remove();
  } else {
    setTimeout(poll, 2000);
  }
}

if (follow) setTimeout(poll, 1000);
