// The rules of the Plan tab as plain phrases, with their text behind a toggle.
import { sentenceOf } from './api.js';
import { change } from './choices.js';
import { button, make, part } from './dom.js';
import { store, subscribe } from './store.js';

/**
 * @typedef {{phrase: string, subject_caption: string, subject: string, setting_caption: string, setting: string,
 *   choices: string[], can_rise: boolean, can_sink: boolean}} Rule
 */

/** Rules go by position, so a second click must wait for the list that the first one makes. */
let isChanging = false;

/**
 * @param {number} position
 * @param {string} action
 * @param {object} [sides]
 */
async function changeRule(position, action, sides) {
  if (isChanging) {
    return;
  }
  isChanging = true;
  await change('rule', { position, action, ...sides }).finally(() => { isChanging = false; });
  const rows = part('rule-list').children;
  const row = rows[Math.min(position + ({ up: -1, down: 1 }[action] ?? 0), rows.length - 1)];
  const next = row.querySelector(`[data-action=${action}]:enabled`) ?? row.querySelector('button:enabled');
  (next instanceof HTMLElement ? next : button('rule-text')).focus();
}

/**
 * @param {Rule} rule
 * @param {number} position
 */
function editor(rule, position) {
  const box = (/** @type {string} */ value) => make('input', { class: 'grows', spellcheck: false, value });
  const [subject, setting] = [box(rule.subject), box(rule.setting)];
  setting.setAttribute('list', 'rule-choices');
  const sides = [
    ...rule.subject_caption ? [make('label', { class: 'grows' }, rule.subject_caption, subject)] : [],
    make('label', { class: 'grows' }, rule.setting_caption, setting),
  ];
  const cancel = make('button', { type: 'button' }, 'Cancel');
  const fault = make('p', { class: 'alert', role: 'alert' });
  const form = make('form', { class: 'grows' },
    make('div', { class: 'line-up' }, ...sides, make('button', {}, 'Apply'), cancel), fault,
    make('datalist', { id: 'rule-choices' }, ...rule.choices.map((choice) => new Option(choice))));
  cancel.onclick = () => {
    draw();
    part('rule-list').children[position].querySelector('button')?.focus();
  };
  form.onkeydown = ({ key }) => { if (key === 'Escape') { cancel.click(); } };
  form.onsubmit = (event) => {
    event.preventDefault();
    changeRule(position, 'edit', { subject: subject.value, setting: setting.value })
      .catch((error) => { fault.textContent = sentenceOf(error); });
  };
  return form;
}

/**
 * @param {Rule} rule
 * @param {number} position
 */
function phraseRow(rule, position) {
  /** @type {[string, string, string, boolean][]} */
  const actions = [
    ['edit', 'Edit', 'Edit the rule', rule.setting_caption !== ''],
    ['up', '↑', 'Apply the rule earlier', rule.can_rise],
    ['down', '↓', 'Apply the rule later', rule.can_sink],
    ['remove', '✕', 'Remove the rule', true],
  ];
  const buttons = actions.map(([action, text, title, isEnabled]) => {
    const control = make('button', { title, 'aria-label': title, 'data-action': action }, text);
    control.disabled = !isEnabled;
    control.onclick = () => action === 'edit' ? draw(position) : changeRule(position, action);
    return control;
  });
  return [make('span', { class: 'phrase grows clipped', title: rule.phrase }, rule.phrase), ...buttons];
}

/** @param {number} [edited] The position of the rule to show in its editor. */
function draw(edited) {
  const { rules, rule_count: count } = store.state;
  const list = part('rule-list');
  list.replaceChildren(...rules.map((rule, position) =>
    make('li', { class: 'line-up' }, ...position === edited ? [editor(rule, position)] : phraseRow(rule, position))));
  if (count === 0 || count > rules.length) {
    list.append(make('li', { class: 'dim' },
      count === 0 ? 'None. Right-click a row of the tree to add one.' : '… and more, under Text'));
  }
  /** @type {HTMLElement | null} */ (list.querySelector('[list]'))?.focus();
}

export function setUp() {
  button('rule-text').onclick = () => {
    const showsText = part('rules').hidden === true;
    part('rules').hidden = !showsText;
    part('rule-list').hidden = showsText;
    button('rule-text').setAttribute('aria-pressed', String(showsText));
  };
  let drawn = store.state.revision;
  subscribe('state', (cause) => {
    // The end of a task must not close an editor.
    if (drawn !== store.state.revision || cause === 'rule') {
      drawn = store.state.revision;
      draw();
    }
  });
  draw();
}
