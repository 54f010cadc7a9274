// Live results, title suggestions and keyboard shortcuts. Links and forms work without this file.

const DEBOUNCE_MILLISECONDS = 120;
const results = document.querySelector("#results");
let pendingRequest;

function debounce(callback) {
  let timer;
  return (event) => {
    clearTimeout(timer);
    timer = setTimeout(callback, DEBOUNCE_MILLISECONDS, event);
  };
}

// Returns the body of the response as a document. A new call aborts the previous one.
async function fetchFragment(url, options = {}) {
  pendingRequest?.abort();
  pendingRequest = new AbortController();
  const headers = { "X-Awiki-Fragment": "1" };
  const response = await fetch(url, { ...options, headers, signal: pendingRequest.signal });
  if (response.status === 401) location.reload();
  const fragment = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) {
    throw new Error(fragment.querySelector("#error-message")?.textContent ?? response.statusText);
  }
  return fragment;
}

async function updateResults(form) {
  const parameters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const isPost = form.method === "post";
  const url = isPost || !parameters.size ? form.action : `${form.action}?${parameters}`;
  // One search is one history entry, so Back leaves the page instead of deleting a letter.
  if (!isPost) history.replaceState(null, "", url);
  results.ariaBusy = "true";
  try {
    const fragment = await fetchFragment(url, isPost ? { method: "POST", body: parameters } : {});
    results.replaceChildren(...fragment.body.childNodes);
  } catch (error) {
    if (error.name === "AbortError") return;
    const banner = Object.assign(document.createElement("p"), { className: "banner error", role: "alert" });
    banner.textContent = error instanceof TypeError ? "The server cannot be reached. Is it still running?" : error.message;
    results.replaceChildren(banner);
  }
  results.ariaBusy = "false";
}

for (const form of document.querySelectorAll("form[data-live]")) {
  if (form.method === "get") form.addEventListener("input", debounce(() => updateResults(form)));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    updateResults(form);
  });
  form.querySelector("textarea")?.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
}

for (const select of document.querySelectorAll("form[data-autosubmit] select")) {
  select.addEventListener("change", () => select.form.requestSubmit());
}

async function suggestPages({ target: input }) {
  const url = `/search?${new URLSearchParams({ q: input.value })}`;
  // Without suggestions, the field still accepts a title.
  const fragment = await fetchFragment(url).catch(() => null);
  const items = [...(fragment?.querySelectorAll(".results li") ?? [])];
  input.list.replaceChildren(...items.map(({ dataset }) => new Option(dataset.title, dataset.path)));
}

for (const input of document.querySelectorAll("[data-suggest]")) {
  input.addEventListener("input", debounce(suggestPages));
}

// The selected item of the review queue is the one that the keys act on.
const reviewItems = [...document.querySelectorAll(".review-item")];
let selectedItem;

function selectItem(item) {
  selectedItem?.classList.remove("selected");
  selectedItem = item;
  item?.classList.add("selected");
}

for (const item of reviewItems) item.addEventListener("focusin", () => selectItem(item));
selectItem(reviewItems[0]);

function moveFocus(step) {
  const items = [...document.querySelectorAll("[data-item]")];
  const index = items.indexOf(selectedItem ?? document.activeElement) + step;
  const target = items[Math.min(index, items.length - 1)] ?? document.querySelector(".search-box");
  target?.focus({ preventScroll: true });
  target?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { key, target } = event;
  const isTyping = target.matches("input, textarea, select");
  if (isTyping && key === "Escape") return (target.closest("[data-item]") ?? document.querySelector("main")).focus();
  const isInResults = target.matches(".search-box, .result-title");
  const step = (isInResults && { ArrowDown: 1, ArrowUp: -1 }[key]) || (!isTyping && { j: 1, k: -1 }[key]);
  if (step) {
    event.preventDefault();
    return moveFocus(step);
  }
  // A key that is held down must not decide one item after another.
  if (isTyping || event.repeat) return;
  const control = [...document.querySelectorAll("[data-key]")].find(
    (element) => element.dataset.key === key && [null, selectedItem].includes(element.closest(".review-item")),
  );
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.select();
  else control.click();
});

// An action reloads the page, after which the position and the selection are restored.
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  if (document.body.ariaBusy === "true") return event.preventDefault();
  document.body.ariaBusy = "true";
  const position = { path: location.pathname, top: scrollY, index: reviewItems.indexOf(selectedItem) };
  sessionStorage.setItem("position", JSON.stringify(position));
});
document.querySelector("nav")?.addEventListener("click", (event) => {
  if (event.target.href && !(event.ctrlKey || event.metaKey || event.shiftKey)) event.target.classList.add("loading");
});
addEventListener("pageshow", () => {
  document.body.ariaBusy = "false";
  document.querySelector("nav .loading")?.classList.remove("loading");
});

const toast = document.querySelector(".toast");
if (toast) {
  toast.querySelector("[data-dismiss]").addEventListener("click", () => toast.remove());
  const url = new URL(location);
  for (const name of ["done", "undo", "proposal"]) url.searchParams.delete(name);
  history.replaceState(null, "", url);
  const position = JSON.parse(sessionStorage.getItem("position"));
  if (position?.path === location.pathname) {
    scrollTo(0, position.top);
    reviewItems[Math.min(position.index, reviewItems.length - 1)]?.focus();
  }
}
