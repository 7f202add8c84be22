// Elements are only ever made through the DOM, so text from a checkpoint stays text.

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) {
    throw new Error(`The page has no ${kind.name} '${id}'`);
  }
  return found;
}

export const part = (/** @type {string} */ id) => find(id, HTMLElement);
export const button = (/** @type {string} */ id) => find(id, HTMLButtonElement);
export const input = (/** @type {string} */ id) => find(id, HTMLInputElement);
export const select = (/** @type {string} */ id) => find(id, HTMLSelectElement);
export const textArea = (/** @type {string} */ id) => find(id, HTMLTextAreaElement);
export const dialog = (/** @type {string} */ id) => find(id, HTMLDialogElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {...(Node | string)} children
 */
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, String(value));
  }
  element.append(...children);
  return element;
}

/**
 * @param {import('./api.js').Tree} tree
 * @param {boolean} [isInSvg]
 * @returns {Element}
 */
function build([tag, attributes, text, ...children], isInSvg = false) {
  const isSvg = isInSvg || tag === 'svg';
  const element = isSvg ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.textContent = text;
  for (const child of children) {
    element.append(build(/** @type {import('./api.js').Tree} */ (child), isSvg));
  }
  return element;
}

/**
 * @param {string} id
 * @param {import('./api.js').Tree} tree
 */
export function show(id, tree) {
  part(id).replaceChildren(build(tree));
}

/**
 * @param {string} id
 * @param {string} sentence
 */
export function showFault(id, sentence) {
  part(id).replaceChildren(make('p', { class: 'verdict alert' }, `✗ ${sentence}`));
}

/**
 * Where the pointer is, in fractions of the frame of the figure that `selector` names. Null outside it.
 * @param {MouseEvent} event
 * @param {string} selector
 */
export function pointIn(event, selector) {
  const box = document.querySelector(`${selector} .surface`)?.getBoundingClientRect();
  if (!box) {
    return null;
  }
  const x = (event.clientX - box.left) / box.width;
  const y = (event.clientY - box.top) / box.height;
  return x >= 0 && x <= 1 && y >= 0 && y <= 1 ? { x, y } : null;
}

/**
 * Resolves when it applies. A module awaits this at its top level for a style sheet of its own.
 * @param {string} href
 */
export function addStyle(href) {
  return new Promise((resolve) => {
    const link = document.head.appendChild(make('link', { rel: 'stylesheet', href }));
    link.onload = link.onerror = resolve;
  });
}

/**
 * @param {string} href
 * @param {string} [name] By default the server's.
 */
export function download(href, name = '') {
  make('a', { href, download: name }).click();
}

/**
 * Shows the panel of one tab in a list, and hides the others.
 * @param {string} id
 * @param {number} chosen
 */
export function markTab(id, chosen) {
  part(id).querySelectorAll('button').forEach((tab, position) => {
    tab.setAttribute('aria-selected', String(position === chosen));
    tab.tabIndex = position === chosen ? 0 : -1;
    part(tab.getAttribute('aria-controls') ?? '').hidden = position !== chosen;
  });
}

/**
 * Makes a list of tabs work by click and arrow keys.
 * @param {string} id
 * @param {(position: number) => void} [choose]
 */
export function tabList(id, choose = (position) => markTab(id, position)) {
  const tabs = [...part(id).querySelectorAll('button')];
  tabs.forEach((tab, position) => {
    tab.onclick = () => choose(position);
    tab.onkeydown = ({ key, altKey }) => {
      if (!altKey && (key === 'ArrowRight' || key === 'ArrowLeft')) {
        const next = tabs[(position + (key === 'ArrowRight' ? 1 : tabs.length - 1)) % tabs.length];
        next.focus();
        next.click();
      }
    };
  });
  markTab(id, 0);
}
