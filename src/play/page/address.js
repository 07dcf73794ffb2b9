// @ts-check
// Keeps the page's state in its address, so that Reload, Back and a shared link all lead to it.
/* exported stateInAddress, keepInAddress */
"use strict";

function stateInAddress() {
  return new window.URLSearchParams(window.location.hash.slice(1));
}

/**
 * @param {Record<string, string | number>} state
 * @param {boolean} isAStep whether Back should return to the state before
 */
function keepInAddress(state, isAStep = false) {
  const pairs = Object.entries(state).map(([name, value]) => [name, String(value)]);
  const address = `#${new window.URLSearchParams(pairs)}`;
  if (address === window.location.hash) return;
  if (isAStep) window.history.pushState({ canUndo: true }, "", address);
  else window.history.replaceState(window.history.state, "", address);
}
