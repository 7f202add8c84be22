// The Overview tab: what the model is, the map of its layers, and its run.
import { ask, coalesced } from './api.js';
import { addStyle, make } from './dom.js';
import { LayerMapView } from './layer_map.js';
import { RunLine } from './run_line.js';
import { store } from './store.js';
import { legendOf, shaded } from './swatches.js';

/**
 * @typedef {import('./swatches.js').Swatch} Swatch
 * @typedef {{title: string, facts: string, shares: Swatch[], fractions: number[], health: Swatch[], stacks: string[],
 *   measures: string[], comparison: number | null}} Card
 */

class Overview {
  #card = make('div', { id: 'model-card' });
  #run = store.source.steps.length > 1 ? new RunLine() : undefined;
  #map = new LayerMapView((cells, name) => this.#run?.aimAt(cells, name));
  /** @type {number | null} */
  #comparison = null;

  /** @param {HTMLElement} panel */
  constructor(panel) {
    panel.append(this.#card, this.#map.element, this.#run?.element ?? '');
  }

  show() {
    if (!this.#map.keepsChoiceAt(store.place.node)) {
      this.#run?.aimAt({ node: store.place.node });
    }
    return this.#refresh();
  }

  #refresh = coalesced(async () => {
    /** @type {Card} */
    const card = await ask('overview');
    const bar = card.shares.map(({ shade, label }, i) => {
      const piece = shaded(make('span', { title: label }), shade);
      piece.style.flexGrow = String(card.fractions[i]);
      return piece;
    });
    this.#card.replaceChildren(
      make('h2', { class: 'clipped' }, card.title), make('p', { class: 'clipped', title: card.facts }, card.facts),
      make('div', { id: 'shares', 'aria-hidden': true }, ...bar),
      make('div', { class: 'legend', role: 'group', 'aria-label': 'Where the bytes are' }, ...legendOf(card.shares)),
      make('div', { id: 'health', class: 'legend', role: 'group', 'aria-label': 'Health' }, ...legendOf(card.health)));
    this.#map.offer(card);
    if (card.comparison !== this.#comparison) {
      this.#comparison = card.comparison;
      this.#map.colourBy('Difference');
    }
    await this.#map.refresh();
  });
}

/** @type {import('./tabs.js').Tab} */
export const tab = {
  id: 'overview',
  title: 'Overview',
  mount: (panel) => new Overview(panel),
};

await addStyle('overview.css');
