// Taking the choices out of the page, and bringing them back.
import { sentenceOf } from './api.js';
import { act, change } from './choices.js';
import { button, input } from './dom.js';
import { copy, saveRecipe } from './exports.js';
import { notice } from './messages.js';
import { go } from './place.js';

const maxRecipeBytes = 8 << 20;

const recipe = () => act('recipe', { rank_memory: input('rank-memory').value });

/** @param {File} file */
async function load(file) {
  try {
    if (file.size > maxRecipeBytes) {
      throw new Error('it is larger than 8 MiB, the most that the page takes as a recipe');
    }
    const text = new TextDecoder('utf-8', { fatal: true }).decode(await file.arrayBuffer());
    const { loaded_into: joined } = await change('load-recipe', { text, may_join: true });
    notice('Loaded');
    if (joined !== undefined) {
      go({ checkpoint: joined, node: 0 });
    }
  } catch (error) {
    throw new Error(`${file.name}: ${sentenceOf(error)}`, { cause: error });
  }
}

export function setUp() {
  button('copy-command').onclick = async () => copy((await recipe()).command);
  button('copy-python').onclick = async () => copy((await recipe()).python);
  button('save-recipe').onclick = async () => saveRecipe((await recipe()).recipe);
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
