// Taking the choices out of the page, and bringing them back.
import { ask, sentenceOf } from './api.js';
import { change, settled } from './choices.js';
import { button, dialog, input, make, part, textArea } from './dom.js';

const maxRecipeBytes = 8 << 20;
let noticeTimer = 0;

/** @param {string} sentence */
function notice(sentence) {
  part('notice').textContent = sentence;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => { part('notice').textContent = ''; }, 4000);
}

async function recipe() {
  await settled();
  return ask('recipe');
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    notice('Copied');
  } catch {
    textArea('by-hand-text').value = text;
    dialog('by-hand').showModal();
    textArea('by-hand-text').select();
  }
}

/** @param {File} file */
async function load(file) {
  try {
    if (file.size > maxRecipeBytes) {
      throw new Error('it is larger than 8 MiB, the most that the page takes as a recipe');
    }
    const text = new TextDecoder('utf-8', { fatal: true }).decode(await file.arrayBuffer());
    await change('load-recipe', { text });
    notice('Loaded');
  } catch (error) {
    throw new Error(`${file.name}: ${sentenceOf(error)}`, { cause: error });
  }
}

/** @param {import('./api.js').Served} served */
export function setUpRecipes(served) {
  button('copy-command').onclick = async () => copy((await recipe()).command);
  button('copy-python').onclick = async () => copy((await recipe()).python);
  button('save-recipe').onclick = async () => {
    const href = URL.createObjectURL(new Blob([(await recipe()).recipe], { type: 'application/json' }));
    make('a', { href, download: `${served.title}.recipe.json` }).click();
    URL.revokeObjectURL(href);
  };
  const chooser = input('recipe-file');
  button('load-recipe').onclick = () => chooser.click();
  chooser.onchange = async () => {
    const file = chooser.files?.[0];
    chooser.value = '';
    if (file) {
      await load(file);
    }
  };
}
