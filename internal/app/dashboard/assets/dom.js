// Text only ever goes on the page through textContent.

export const $ = (id) => document.getElementById(id);

// write leaves an element alone if it has that text, so that a selection survives a poll.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// show sets an element's text, and hides it if there is none.
export function show(id, text) {
  write($(id), text);
  $(id).hidden = !text;
}

export function writeState(pill, state) {
  write(pill, state);
  pill.className = `pill ${state}`;
}

export const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

// arrange gives parent a child for each item, in order. Children are reused by
// the item's name, so that a poll takes neither the focus nor a click.
export function arrange(parent, items, create, update) {
  const children = new Map([...parent.children].map((child) => [child.dataset.name, child]));
  items.forEach((item, i) => {
    const child = children.get(item.name) ?? create();
    child.dataset.name = item.name;
    update(child, item);
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
  while (parent.children.length > items.length) parent.lastElementChild.remove();
}
