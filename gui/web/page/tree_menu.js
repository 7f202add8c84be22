// The menu of a row of the tree.
import { ask } from './api.js';
import { change } from './choices.js';
import { make, part } from './dom.js';
import { openMenu } from './menu.js';

/** @typedef {{action: string, menus: string[], label: string, name: string | null}} Action */

/**
 * @param {string} present
 * @param {(name: string) => Promise<unknown>} rename
 */
function askName(present, rename) {
  const name = make('input', { class: 'grows', value: present, required: true, spellcheck: false });
  const fault = make('p', { class: 'alert', role: 'alert' });
  const cancel = make('button', { type: 'button' }, 'Cancel');
  const form = make('form', { class: 'stack' }, make('label', {}, 'New name', name), fault,
    make('div', { class: 'line-up' }, make('span', { class: 'grows' }), cancel, make('button', {}, 'Rename')));
  const box = document.body.appendChild(make('dialog', { id: 'renaming', 'aria-label': 'Rename' }, form));
  box.onclose = () => box.remove();
  cancel.onclick = () => box.close();
  form.onsubmit = (event) => {
    event.preventDefault();
    rename(name.value).then(() => box.close(), (error) => { fault.textContent = error.message; });
  };
  box.showModal();
  name.select();
}

/**
 * A submenu opens in the place of its parent.
 * @param {object} row Its node, and what the rows were chosen by.
 * @param {{left: number, bottom: number}} at
 */
export async function openRowMenu(row, at) {
  /** @type {{actions: Action[]}} */
  const { actions } = await ask('row-menu', row);
  const take = (/** @type {Action} */ { action, name: present }) => (present === null
    ? change('row-action', { ...row, action })
    : askName(present, (name) => change('row-action', { ...row, action, name })));
  const show = (/** @type {string[]} */ path) => {
    /** @type {Map<string, () => unknown>} */
    const items = new Map();
    for (const action of actions.filter(({ menus }) => path.every((title, i) => menus[i] === title))) {
      const submenu = action.menus.at(path.length);
      items.set(submenu ? `${submenu} ▸` : action.label, () => (submenu ? show([...path, submenu]) : take(action)));
    }
    if (path.length > 0) {
      items.set('◂ Back', () => show(path.slice(0, -1)));
    }
    openMenu(part('tree'), [...items].map(([title, run]) => ({ title, run })), at);
  };
  if (actions.length > 0) {
    show([]);
  }
}
