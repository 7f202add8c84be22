// Taking a job out of the page, as a command, as Python or as a recipe.
import { dialog, download, make, textArea } from './dom.js';
import { notice } from './messages.js';
import { store } from './store.js';

/** @typedef {{recipe: string, command: string, python: string}} Texts */

const copiedMilliseconds = 2000;

/**
 * Resolves to whether the browser allowed it. If not, the text is shown to be copied by hand.
 * @param {string} text
 */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    notice('Copied');
    return true;
  } catch {
    textArea('by-hand-text').value = text;
    dialog('by-hand').showModal();
    textArea('by-hand-text').select();
    return false;
  }
}

/** @param {string} recipe */
export function saveRecipe(recipe) {
  const href = URL.createObjectURL(new Blob([recipe], { type: 'application/json' }));
  download(href, `${store.source.title}.recipe.json`);
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // The browser reads it only once the download has begun.
}

/**
 * The three buttons of a dialog, and a notice, since the dialog may cover the footer's.
 * @param {() => Promise<Texts>} fetchTexts
 * @param {(error: unknown) => void} fail
 */
export function exportButtons(fetchTexts, fail) {
  const status = make('span', { class: 'copied good', role: 'status' });
  const copyAndSay = async (/** @type {string} */ text) => {
    status.textContent = await copy(text) ? 'Copied' : '';
    setTimeout(() => { status.textContent = ''; }, copiedMilliseconds);
  };
  /** @type {Record<string, (texts: Texts) => unknown>} */
  const uses = {
    'Copy as command': ({ command }) => copyAndSay(command),
    'Copy as Python': ({ python }) => copyAndSay(python),
    'Download recipe': ({ recipe }) => saveRecipe(recipe),
  };
  const buttons = Object.entries(uses).map(([title, use]) => {
    const button = make('button', { type: 'button' }, title);
    button.onclick = () => button.form?.reportValidity() && fetchTexts().then(use, fail);
    return button;
  });
  return [...buttons, status];
}
