// Draws the fields of any form, as core/view/form.hpp describes them.
import { make } from './dom.js';

/**
 * @typedef {{kind: 'choice' | 'path' | 'tick' | 'number' | 'text' | 'note', name: string, row: string, label: string,
 *   choices: {value: string, label: string}[], value: string, least: number, most: number}} Field
 */

/** @param {Field} field */
function makeControl({ kind, name, row, label, choices, least, most }) {
  const named = { id: `field-${name}`, 'aria-label': `${row} ${label}`.trim() };
  switch (kind) {
    case 'note': return make('p', { id: named.id, class: 'grows dim' });
    case 'tick': return make('input', { ...named, type: 'checkbox' });
    case 'number': return make('input', { ...named, type: 'number', min: least, max: most, required: '' });
    case 'text': return make('input', { ...named, class: 'grows', spellcheck: false, autocomplete: 'off' });
    default: return make('select', named, ...choices.map((choice) => new Option(choice.label, choice.value)));
  }
}

/**
 * What cannot change without new controls.
 * @param {Field} field
 */
const shapeOf = (field) => JSON.stringify({ ...field, value: '', label: field.kind === 'note' ? '' : field.label });

export class FormView {
  element = make('div', { class: 'form' });
  /** @type {HTMLElement[]} */
  #controls = [];
  #shape = '';
  #edited;

  /** @param {(name: string, value: string) => void} edited */
  constructor(edited) {
    this.#edited = edited;
  }

  /** @param {Field[]} fields */
  show(fields) {
    const shape = fields.map(shapeOf).join();
    if (shape !== this.#shape) {
      const focused = this.#shape ? document.activeElement?.id : 'field-name';
      this.#shape = shape;
      this.#rebuild(fields);
      this.#controls.find(({ id }) => id === focused)?.focus();
    }
    fields.forEach(({ kind, label, value }, position) => {
      const control = /** @type {HTMLInputElement} */ (this.#controls[position]);
      if (kind === 'note') {
        control.textContent = label;
      } else if (kind === 'tick') {
        control.checked = value !== '';
      } else if (control.validity.valid || !control.dataset.isEdited) {
        // A number that is half typed stays, and keeps the form from being sent.
        control.value = value;
      }
    });
  }

  /** @param {string} name */
  focus(name) {
    this.#controls.find(({ id }) => id === `field-${name}`)?.focus();
  }

  /** @param {Field[]} fields */
  #rebuild(fields) {
    this.element.replaceChildren();
    this.#controls = fields.map((field, position) => {
      const { kind, name, row, label } = field;
      if (!row || row !== fields[position - 1]?.row) {
        this.element.append(make('span', {}, row), make('div', { class: 'line-up wraps' }));
      }
      const control = makeControl(field);
      control.oninput = () => {
        const { checked, value } = /** @type {HTMLInputElement} */ (control);
        control.dataset.isEdited = 'true';
        this.#edited(name, kind === 'tick' ? (checked ? 'true' : '') : value);
      };
      const caption = make('span', { class: 'clipped', title: label }, label);
      const parts = kind === 'tick' ? [control, caption] : [caption, control];
      this.element.lastElementChild?.append(label && kind !== 'note' ? make('label', {}, ...parts) : control);
      return control;
    });
  }
}
