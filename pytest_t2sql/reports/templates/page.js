// Wire the page up: the grids, the drawer that shows an item, and the theme.

const byId = (id) => document.getElementById(id);
const drawer = byId("item");
const suites = JSON.parse(byId("data").textContent);
let reading = { items: [], at: 0 };

function show(item, items) {
  reading = { items, at: items.indexOf(item) };
  const isOriginal = (each) => each.case === item.case && each.variant === "original";
  byId("item-body").replaceChildren(describe(item, suites[item.suite].find(isOriginal)));
  byId("place").textContent = `${reading.at + 1} of ${items.length.toLocaleString("en")}`;
  if (!drawer.open) drawer.showModal();
  drawer.scrollTop = 0;
}

function step(by) {
  const item = reading.items[reading.at + by];
  if (item) show(item, reading.items);
}

function wireSuite(root) {
  const suite = Number(root.dataset.suite);
  const items = suites[suite];
  if (!items.length) return;
  for (const item of items) Object.assign(item, { suite, kind: kindOf(item.outcome) });
  const grid = new Grid(root.querySelector(".explorer"), items, show);
  for (const button of root.querySelectorAll("[data-show]")) {
    button.addEventListener("click", () => grid.showOnly(button.dataset.show));
  }
  for (const list of root.querySelectorAll(".links")) {
    const buttons = [...list.querySelectorAll("button")];
    const linked = buttons.map((button) => items[button.dataset.position]);
    buttons.forEach((button, at) => {
      button.addEventListener("click", () => show(linked[at], linked));
    });
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (drawer.open) {
    if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  } else if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    (event.target.closest(".suite") ?? document).querySelector("input")?.focus();
  }
}

function switchTheme() {
  const page = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  page.dataset.theme = (page.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}

document.querySelectorAll(".suite").forEach(wireSuite);
document.addEventListener("keydown", onKey);
byId("theme").addEventListener("click", switchTheme);
byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("close").addEventListener("click", () => drawer.close());
drawer.addEventListener("click", ({ target }) => target === drawer && drawer.close());
