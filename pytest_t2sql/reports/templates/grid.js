// A suite's case × variant grid with its filters. Only one page of cases is ever in the document.

const MOST_CASES = 50;
const GRAVITY = Object.keys(KINDS);
const SHOWS = {
  missed: ["Misses and errors", (item) => item.kind !== "right" && item.kind !== "skipped"],
  violation: ["Violations", (item) => item.kind === "violation"],
  error: ["Errors", (item) => item.kind === "error"],
  failed: ["Failed outright", (item) => item.failed],
  broke: ["Broke", (item) => item.flip === "broke"],
  fixed: ["Fixed", (item) => item.flip === "fixed"],
  right: ["Right", (item) => item.kind === "right"],
  skipped: ["Skipped", (item) => item.kind === "skipped"],
};
const SEARCHED = ["id", "question", "gold", "predicted", "reply", "outcome", "reason", "detail"];
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(item[key])) groups.set(item[key], []);
    groups.get(item[key]).push(item);
  }
  return groups;
}

function gravest(items) {
  return items.reduce((a, b) => (GRAVITY.indexOf(b.kind) < GRAVITY.indexOf(a.kind) ? b : a));
}

function searchText(item) {
  return (item.text ??= SEARCHED.map((key) => item[key] ?? "").join("\n").toLowerCase());
}

class Grid {
  constructor(root, items, open) {
    this.root = root;
    this.items = items;
    this.cases = groupBy(items, "case");
    this.form = root.querySelector("form");
    this.table = root.querySelector(".grid");
    this.shown = new WeakMap();
    this.fillFilters();
    this.filter();

    this.form.addEventListener("input", () => this.filter());
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.table.addEventListener("keydown", (event) => this.move(event));
    this.table.addEventListener("click", ({ target }) => {
      if (!this.shown.has(target)) return;
      this.focus(target);
      open(this.shown.get(target), this.matches);
    });
    for (const button of root.querySelectorAll("[data-turn]")) {
      button.addEventListener("click", () => this.draw(this.page + Number(button.dataset.turn)));
    }
  }

  fillFilters() {
    const fill = (name, all, choices) => {
      const select = this.form.elements[name];
      select.append(element("option", { value: "" }, all));
      for (const [value, label] of choices) select.append(element("option", { value }, label));
      select.hidden = !choices.length;
    };
    const values = (of) => [...new Set(this.items.flatMap(of))].map((value) => [value, value]);
    const shows = Object.entries(SHOWS).filter(([, [, test]]) => this.items.some(test));
    fill("show", "All outcomes", shows.map(([name, [label]]) => [name, label]));
    fill("family", "All families", values((item) => item.family));
    fill("role", "All roles", values((item) => item.role ?? []));
    fill("tag", "All tags", values((item) => item.tags ?? []));

    const kinds = groupBy(this.items, "kind");
    for (const kind of GRAVITY.filter((each) => kinds.has(each)).reverse()) {
      const { mark, label } = KINDS[kind];
      const entry = [element("i", { class: `cell ${kind}` }, mark), label];
      this.root.querySelector(".legend").append(element("span", {}, entry));
    }
  }

  showOnly(name) {
    this.form.reset();
    this.form.elements.show.value = name;
    this.filter();
    this.root.scrollIntoView();
    this.table.querySelector("button")?.focus({ preventScroll: true });
  }

  filter() {
    const { search, show, family, role, tag } = Object.fromEntries(new FormData(this.form));
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    this.matches = this.items.filter(
      (item) =>
        (!show || SHOWS[show][1](item)) &&
        (!family || item.family === family) &&
        (!role || item.role === role) &&
        (!tag || item.tags?.includes(tag)) &&
        words.every((word) => searchText(item).includes(word)),
    );
    this.rows = [...groupBy(this.matches, "case")];
    this.draw(0);
  }

  draw(page) {
    this.page = page;
    const start = page * MOST_CASES;
    const rows = this.rows.slice(start, start + MOST_CASES);
    const onPage = rows.flatMap(([name]) => this.cases.get(name));
    const families = [...groupBy(onPage, "family").values()];
    const columns = families.flatMap((own) =>
      [...groupBy(own, "variant").keys()].map((variant, at) => ({ variant, first: !at })),
    );
    const heads = columns.map(({ variant, first }) =>
      element("th", { scope: "col", class: first ? "first" : "" }, element("span", {}, variant)),
    );
    this.table.replaceChildren(
      element("thead", {}, element("tr", {}, element("td", {}), heads)),
      element("tbody", {}, rows.map(([name, items]) => this.row(name, items, columns))),
    );
    this.table.querySelector("button")?.setAttribute("tabindex", 0);

    const paged = this.rows.length > MOST_CASES;
    const range = paged ? `; cases ${start + 1} to ${start + rows.length} shown` : "";
    this.root.querySelector(".found").textContent =
      `${count(this.matches.length, "item")} in ${count(this.rows.length, "case")}${range}`;
    const [earlier, later] = this.root.querySelectorAll("[data-turn]");
    earlier.hidden = later.hidden = !paged;
    earlier.disabled = !page;
    later.disabled = start + MOST_CASES >= this.rows.length;
  }

  row(name, items, columns) {
    const variants = groupBy(items, "variant");
    const question = this.cases.get(name)[0].question ?? "";
    const label = [element("span", {}, question), element("code", {}, name)];
    return element(
      "tr",
      {},
      element("th", { scope: "row", title: question }, element("div", {}, label)),
      columns.map(({ variant, first }) => {
        const cell = variants.has(variant) && this.cell(gravest(variants.get(variant)));
        return element("td", { class: first ? "first" : "" }, cell);
      }),
    );
  }

  cell(item) {
    const title = [item.id, spoken(item.outcome), item.flip].filter(Boolean).join(", ");
    const attributes = { type: "button", tabindex: -1, title, "aria-label": title };
    const look = `cell ${item.kind} ${item.flip ?? ""}`;
    const button = element("button", { ...attributes, class: look }, KINDS[item.kind].mark);
    this.shown.set(button, item);
    return button;
  }

  // The grid is one stop for Tab, and the arrow keys move within it.
  focus(button) {
    this.table.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    button.setAttribute("tabindex", 0);
    button.focus();
  }

  move(event) {
    if (!MOVES[event.key] || !this.shown.has(event.target)) return;
    event.preventDefault();
    const [down, across] = MOVES[event.key];
    const from = event.target.parentElement;
    const row = this.table.rows[from.parentElement.rowIndex + down];
    const buttons = [...(row?.querySelectorAll("button") ?? [])];
    const distance = (button) => Math.abs(button.parentElement.cellIndex - from.cellIndex);
    const target = across
      ? buttons[buttons.indexOf(event.target) + across]
      : buttons.sort((a, b) => distance(a) - distance(b))[0];
    if (target) this.focus(target);
  }
}
