// The buttons beside conflicts, which the server draws into a verdict.
import { button, part } from './dom.js';
import { go } from './place.js';

/**
 * @typedef {object} Pressed
 * @property {string} option
 * @property {boolean} applies If not, the person must say more, in the control of the option.
 * @property {{fix: number, problem?: number}} place All that the server is told of it.
 */

/**
 * Buttons go by position, so they do nothing while the verdict is busy being replaced, or another is at work.
 * @param {HTMLElement} verdict
 * @param {(pressed: Pressed) => Promise<void>} take
 */
export function onFix(verdict, take) {
  let isTaking = false;
  verdict.addEventListener('click', async ({ target }) => {
    if (!(target instanceof HTMLButtonElement) || isTaking || verdict.getAttribute('aria-busy') === 'true') {
      return;
    }
    const { fix, problem, option = '', applies } = target.dataset;
    const place = { fix: Number(fix), problem: problem === undefined ? undefined : Number(problem) };
    isTaking = true;
    await take({ option, applies: applies === 'true', place }).finally(() => { isTaking = false; });
  });
}

/**
 * Leads to the control of an option outside the dialogs, which for most is the text of the rules.
 * @param {string} option
 */
export function reveal(option) {
  if (option === 'merge' && !button('join-ranks').hidden) {
    button('join-ranks').click();
    return;
  }
  go({ tab: 'plan' });
  const hasField = option === 'mesh' || (option === 'like' && !part('target').hidden);
  if (!hasField && part('rules').hidden) {
    button('rule-text').click();
  }
  part(hasField ? option : 'rules').focus();
}
