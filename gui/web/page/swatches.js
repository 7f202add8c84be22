// The overview's colours, which the server gives for both themes.
import { make } from './dom.js';

/**
 * @typedef {[string, string]} Shade On a light and on a dark background.
 * @typedef {{shade: Shade, label: string, detail: string}} Swatch
 */

/**
 * Sets `--shade`, which follows the theme.
 * @template {HTMLElement | SVGElement} Kind
 * @param {Kind} element
 * @param {Shade} shade
 */
export function shaded(element, [light, dark]) {
  element.style.setProperty('--shade', `light-dark(${light}, ${dark})`);
  return element;
}

/** @param {Swatch[]} swatches */
export function legendOf(swatches) {
  return swatches.map(({ shade, label, detail }) => (
    shaded(make('span', { class: 'swatch clipped', title: detail || label }, label), shade)));
}
