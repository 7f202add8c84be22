// The controls that choose a slice: the dimensions that run down and across, and an index in each other.
import { make } from './dom.js';

/** @typedef {import('./api.js').View} View */

/**
 * @param {View} view
 * @param {(change: View) => void} onChange
 */
export function sliceControls(view, onChange) {
  const { shape = [], down, across } = view;
  const index = [...view.index ?? []];
  const direction = (/** @type {string} */ name, /** @type {'down' | 'across'} */ key) => {
    const list = make('select', {}, ...shape.map((size, i) => new Option(`dim ${i} (${size})`)));
    list.selectedIndex = view[key] ?? -1;
    // Taking the other direction's dimension swaps the two.
    const other = key === 'down' ? 'across' : 'down';
    list.onchange = () => onChange({
      [key]: list.selectedIndex, [other]: list.selectedIndex === view[other] ? view[key] : view[other],
    });
    return make('label', {}, name, list);
  };
  const parts = shape.length > 1 ? [direction('Rows', 'down'), direction('Columns', 'across')] : [];
  shape.forEach((size, i) => {
    if (i !== down && i !== across) {
      const field = make('input', { type: 'number', min: 0, max: size - 1, value: index[i], required: true });
      field.oninput = () => {
        if (field.validity.valid) {
          index[i] = field.valueAsNumber;
          onChange({ index: [...index] });
        }
      };
      parts.push(make('label', {}, `dim ${i} (${size})`, field));
    }
  });
  return parts;
}
