// Every page works without this file. It adds the theme, the review's keys and the graph's highlighting.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function chooseTheme(choice) {
  choice.value = document.documentElement.dataset.theme;
  choice.addEventListener("change", () => {
    localStorage.setItem("theme", choice.value);
    document.documentElement.dataset.theme = choice.value;
  });
}

function closeWhenLeft(menu) {
  document.addEventListener("click", (event) => {
    if (!menu.contains(event.target)) menu.open = false;
  });
}

function closeOnEscape(details) {
  details.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    details.open = false;
    details.querySelector("summary").focus();
  });
}

function focusWhenOpened(fold) {
  fold.addEventListener("toggle", () => {
    if (fold.open && !fold.querySelector(".complaint")) fold.querySelector("textarea, select, input:not([type=hidden])")?.focus();
  });
}

function sendOnce(form) {
  form.addEventListener("submit", (event) => {
    const question = form.dataset.confirm;
    if (form.ariaBusy || (question && !confirm(question))) event.preventDefault();
    else form.ariaBusy = "true";
  });
  addEventListener("pageshow", () => (form.ariaBusy = null));
}

function workByKeys(queue) {
  const items = all(".item", queue);
  const current = () => items.findIndex((item) => item.contains(document.activeElement));
  const go = (index) => items[Math.max(0, Math.min(index, items.length - 1))]?.focus();

  // Settling an item loads the page again, with the next item in its place.
  queue.addEventListener("submit", (event) => {
    if (!event.defaultPrevented) sessionStorage.setItem("place", items.indexOf(event.target.closest(".item")));
  });
  if (sessionStorage.getItem("place") && !document.querySelector(".complaint")) go(Number(sessionStorage.getItem("place")));
  sessionStorage.removeItem("place");

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
    const control = items[current()]?.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (event.key === "j") go(current() + 1);
    else if (event.key === "k") go(current() - 1);
    else if (control && !event.repeat) control.click();
    else return;
    event.preventDefault();
  });
}

function tracePaths(graph) {
  const nodes = all(".node", graph);
  const parentOf = new Map(nodes.map((node) => [node.dataset.key, node.dataset.parent]));
  const wayIn = (key) => (key ? [key, ...wayIn(parentOf.get(key))] : []);

  function trace(chosen) {
    const onPath = (key) => wayIn(chosen).includes(key) || wayIn(key).includes(chosen);
    for (const part of all("[data-key]", graph)) part.classList.toggle("aside", Boolean(chosen) && !onPath(part.dataset.key));
  }

  for (const node of nodes) {
    for (const enter of ["pointerenter", "focus"]) node.addEventListener(enter, () => trace(node.dataset.key));
    for (const leave of ["pointerleave", "blur"]) node.addEventListener(leave, () => trace(null));
  }
  const [frame, centre] = [graph, nodes[0]].map((element) => element.getBoundingClientRect());
  graph.scrollBy(centre.x - frame.x - (frame.width - centre.width) / 2, centre.y - frame.y - (frame.height - centre.height) / 2);
}

all("[data-theme-choice]").forEach(chooseTheme);
all(".menu").forEach(closeWhenLeft);
all(".menu, .fold").forEach(closeOnEscape);
all(".fold").forEach(focusWhenOpened);
all("form[method=post]").forEach(sendOnce);
all("[data-queue]").forEach(workByKeys);
all(".graph").forEach(tracePaths);
