// Turns a text field with a <datalist> into a combobox that finds an option by any words of any of its names.
// A bare datalist looks for the whole text as typed, and offers nothing new while the field holds a full name.

const squeezed = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");

function row({ value, label }, id) {
  const item = Object.assign(document.createElement("li"), { id, role: "option", textContent: value });
  item.dataset.value = value;
  if (label !== value) item.append(Object.assign(document.createElement("small"), { textContent: label }));
  return item;
}

for (const input of document.querySelectorAll(".picker > input[list]")) {
  const options = Array.from(input.list.options, (option, place) => {
    const names = [option.value, ...option.dataset.names.split("|")].map(squeezed);
    return { names, text: [...names, squeezed(option.label)].join(" "), item: row(option, `${input.id}-${place}`) };
  });
  const list = Object.assign(document.createElement("ul"), { id: `${input.id}-list`, role: "listbox", ariaLabel: "Suggestions", hidden: true, tabIndex: -1 });
  input.list.replaceWith(list);
  input.removeAttribute("list");
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: false });
  input.setAttribute("aria-controls", list.id);
  let active = null;

  function activate(item) {
    if (active) active.ariaSelected = false;
    active = item ?? null;
    input.setAttribute("aria-activedescendant", active?.id ?? "");
    if (!active) return;
    active.ariaSelected = true;
    active.scrollIntoView({ block: "nearest" });
  }

  function show(items, first) {
    list.replaceChildren(...items);
    list.hidden = !items.length;
    input.ariaExpanded = !list.hidden;
    activate(first);
  }

  function showAll() {
    const items = options.map(({ item }) => item);
    show(items, items.find((item) => item.dataset.value === input.value));
  }

  function pick(item) {
    input.value = item.dataset.value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    show([]);
  }

  input.addEventListener("input", () => {
    const words = input.value.split("/").at(-1).split(/[\s-]+/).map(squeezed).filter(Boolean);
    if (!words.length) return showAll();
    const isExact = ({ names }) => names.includes(words.join(""));
    const found = options.filter(({ text }) => words.every((word) => text.includes(word)));
    const items = found.sort((a, b) => isExact(b) - isExact(a)).map(({ item }) => item);
    show(items, items[0]);
  });
  input.addEventListener("focus", () => input.select());
  input.addEventListener("click", showAll);
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown" && list.hidden) showAll();
    else if (list.hidden) return;
    else if (event.key === "ArrowDown") activate(active?.nextElementSibling ?? list.firstElementChild);
    else if (event.key === "ArrowUp") activate(active?.previousElementSibling ?? list.lastElementChild);
    else if (event.key === "Enter" && active) pick(active);
    else if (event.key === "Enter" || event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The field keeps the focus.
  list.addEventListener("click", ({ target }) => target.closest("li") && pick(target.closest("li")));
}
