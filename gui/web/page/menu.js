// A menu of actions. Unlike a list box, it does nothing until an item is chosen.
import { make } from './dom.js';

/** @typedef {{title: string, run: () => unknown, isDisabled?: boolean}} MenuItem */

/**
 * Opens below `anchor`, to which the focus returns.
 * @param {HTMLElement} anchor
 * @param {MenuItem[]} items
 * @param {{left: number, bottom: number}} [at] In the viewport.
 */
export function openMenu(anchor, items, at = anchor.getBoundingClientRect()) {
  const menu = make('div', { role: 'menu', popover: 'auto' });
  const close = () => {
    menu.remove();
    anchor.focus();
  };
  const buttons = items.map(({ title, run, isDisabled }) => Object.assign(
    make('button', { role: 'menuitem', tabindex: -1 }, title),
    { disabled: isDisabled ?? false, onclick: () => { close(); return run(); } }));
  const enabled = buttons.filter((each) => !each.disabled);
  menu.append(...buttons);
  menu.ontoggle = () => menu.matches(':popover-open') || menu.remove();
  menu.onkeydown = (event) => {
    const now = enabled.findIndex((each) => each === document.activeElement);
    const next = { ArrowDown: now + 1, ArrowUp: now - 1, Home: 0, End: -1 }[event.key];
    if (next !== undefined) {
      event.preventDefault();
      enabled.at(next % enabled.length)?.focus();
    } else if (event.key === 'Escape' || event.key === 'Tab') {
      close();
    }
  };
  (anchor.closest('dialog') ?? document.body).append(menu);
  menu.showPopover();
  menu.style.left = `${Math.max(0, Math.min(at.left, innerWidth - menu.offsetWidth - 4))}px`;
  menu.style.top = `${Math.max(0, Math.min(at.bottom, innerHeight - menu.offsetHeight - 4))}px`;
  enabled[0]?.focus();
}

/**
 * @param {HTMLButtonElement} opener
 * @param {() => MenuItem[]} items
 */
export function menuButton(opener, items) {
  opener.setAttribute('aria-haspopup', 'menu');
  opener.onclick = () => openMenu(opener, items());
  opener.onkeydown = (event) => {
    if (event.key === 'ArrowDown') {
      event.preventDefault();
      opener.click();
    }
  };
  return opener;
}
