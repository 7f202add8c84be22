// The map of layers by parts, with its tools, its pointer and its keys.
import { ask, askOnce, coalesced } from './api.js';
import { change } from './choices.js';
import { make } from './dom.js';
import { darkTheme, drawFrames, drawMap, lettering } from './map_drawing.js';
import { go } from './place.js';
import { pulse } from './pulse.js';
import { legendOf } from './swatches.js';

/** @typedef {import('./map_drawing.js').Cells} Cells */

/**
 * @param {number} row
 * @param {number} column
 */
const cell = (row, column) => ({ top: row, left: column, bottom: row, right: column });

/**
 * @param {Cells} a
 * @param {Cells} b
 */
const joined = (a, b) => ({
  top: Math.min(a.top, b.top), left: Math.min(a.left, b.left),
  bottom: Math.max(a.bottom, b.bottom), right: Math.max(a.right, b.right),
});

export class LayerMapView {
  #stack = make('select', { class: 'grows', 'aria-label': 'Stack of layers' });
  #measure = make('select', {});
  #remedy = make('button', { id: 'map-remedy', hidden: true });
  #toggle = make('button', { id: 'map-toggle', title: 'Tick or untick the chosen cells (Space)' }, 'Untick');
  #canvas = make('canvas', {});
  #frames = make('canvas', {});
  #surface = make('div', {
    id: 'layer-map', tabindex: 0, role: 'application', 'aria-label': 'Map of layers; arrows choose, Space ticks',
  }, this.#canvas, this.#frames);
  #legend = make('div', { id: 'map-legend', class: 'legend' });
  #reading = make('p', { id: 'map-reading', class: 'clipped', role: 'status' });
  element = make('div', { id: 'map-pane', class: 'stack', hidden: true },
    make('div', { class: 'line-up' },
      this.#stack, make('label', {}, 'Colour by', this.#measure), this.#remedy, this.#toggle),
    this.#surface, this.#legend, this.#reading);

  /** @type {import('./map_drawing.js').LayerMap | undefined} */
  #map;
  /** The stack that #map shows. */
  #shown = 0;
  /** @type {Cells | undefined} */
  #chosen;
  /** @type {Cells | undefined} */
  #pointed;
  /** Where a range starts, and the corner that the keys move. */
  #anchor = cell(0, 0);
  #cursor = cell(0, 0);
  #isDragging = false;
  /** The node that the chosen cells led to. */
  #node = 0;
  #onChoice;

  /** @param {(cells: {stack: number, range: Cells}, name: string) => void} onChoice */
  constructor(onChoice) {
    this.#onChoice = onChoice;
    this.#toggle.disabled = true;
    this.#stack.onchange = this.#measure.onchange = this.refresh;
    this.#toggle.onclick = () => this.#chosen && this.#tick(this.#chosen);
    this.#remedy.onclick = () => (
      this.#map?.need === 'scan' ? askOnce('scan').then(pulse) : go({ tab: this.#map?.need }));
    this.#surface.onpointerdown = (event) => this.#press(event);
    this.#surface.onpointermove = (event) => this.#move(event);
    this.#surface.onpointerup = () => this.#isDragging && this.#follow();
    this.#surface.onlostpointercapture = () => { this.#isDragging = false; };
    this.#surface.onpointerleave = () => this.#mark(this.#chosen);
    this.#surface.onkeydown = (event) => this.#key(event);
    new ResizeObserver(this.refresh).observe(this.#surface);
    darkTheme.addEventListener('change', () => this.#draw());
  }

  /** @param {{stacks: string[], measures: string[]}} choices */
  offer({ stacks, measures }) {
    if (this.#measure.length === 0) {
      this.#stack.append(...stacks.map((title) => new Option(title)));
      this.#measure.append(...measures.map((title) => new Option(title)));
      this.element.hidden = stacks.length === 0;
    }
  }

  /** @param {string} measure */
  colourBy(measure) {
    this.#measure.value = measure;
  }

  /**
   * Lets go of the chosen cells, unless they led to `node`. Returns whether they are kept.
   * @param {number} node
   */
  keepsChoiceAt(node) {
    if (node !== this.#node) {
      this.#mark(undefined);
    }
    return this.#chosen !== undefined;
  }

  refresh = coalesced(async () => {
    const { clientWidth: width, clientHeight: height } = this.#surface;
    if (width === 0 || height === 0) {
      return;
    }
    const stack = this.#stack.selectedIndex;
    const map = await ask('map', { stack, measure: this.#measure.selectedIndex, width, height, ...lettering });
    if (stack !== this.#shown) {
      this.#chosen = this.#pointed = undefined;
      this.#anchor = this.#cursor = cell(0, 0);
    }
    [this.#map, this.#shown] = [map, stack];
    this.#legend.replaceChildren(...legendOf(map.legend));
    this.#remedy.textContent = map.remedy;
    this.#remedy.hidden = !map.remedy;
    this.#draw();
  });

  #draw() {
    // A hidden canvas has no pixels; it is drawn when its tab opens.
    if (this.#map && this.#surface.clientHeight > 0) {
      drawMap(this.#canvas, this.#map);
      this.#mark(this.#chosen, this.#pointed);
    }
  }

  /**
   * @param {Cells | undefined} chosen
   * @param {Cells} [pointed]
   */
  #mark(chosen, pointed) {
    [this.#chosen, this.#pointed] = [chosen, pointed];
    this.#toggle.disabled = !chosen;
    if (this.#map) {
      drawFrames(this.#frames, this.#map, [pointed, chosen]);
      this.#read();
    }
  }

  /** @param {Cells} [range] */
  #describe(range) {
    return range && ask('cells', { stack: this.#shown, measure: this.#measure.selectedIndex, range });
  }

  #read = coalesced(async () => {
    const [chosen, pointed] = await Promise.all([this.#describe(this.#chosen), this.#describe(this.#pointed)]);
    this.#reading.textContent = this.#reading.title = (pointed ?? chosen)?.sentence ?? this.#map?.hint ?? '';
    this.#toggle.textContent = chosen && chosen.tick !== 'restored' ? 'Tick' : 'Untick';
  });

  #follow = coalesced(async () => {
    const [stack, range] = [this.#shown, this.#chosen];
    const answer = await this.#describe(range);
    if (range && range === this.#chosen && answer.node !== 0) {
      this.#node = answer.node;
      go({ node: answer.node }, 'map');
      this.#onChoice({ stack, range }, answer.name);
    }
  });

  /** @param {Cells} range */
  #tick(range) {
    return change('toggle-cells', { stack: this.#shown, range });
  }

  /**
   * A cell, or the whole row or column of a margin.
   * @param {PointerEvent} event
   */
  #hit({ offsetX: x, offsetY: y }) {
    const { rows = [], panels = [], panel_rows: panelRows = 1 } = this.#map ?? {};
    const across = (/** @type {import('./map_drawing.js').Tile} */ tile) => x >= tile.x && x < tile.x + tile.width;
    const down = (/** @type {import('./map_drawing.js').Tile} */ tile) => y >= tile.y && y < tile.y + tile.height;
    for (const [panel, columns] of panels.entries()) {
      const row = rows.slice(panel * panelRows, (panel + 1) * panelRows).find(down);
      const column = columns.find(across);
      if (row && column) {
        return { range: cell(row.line, column.line), isMargin: false };
      }
      if (row && across(row)) {
        return { range: { ...cell(row.line, 0), right: columns.length - 1 }, isMargin: true };
      }
      if (column && down(column)) {
        return { range: { ...cell(0, column.line), bottom: rows.length - 1 }, isMargin: true };
      }
    }
    return undefined;
  }

  /** @param {PointerEvent} event */
  #press(event) {
    const hit = event.button === 0 ? this.#hit(event) : undefined;
    if (hit?.isMargin) {
      this.#tick(hit.range);
    } else if (hit) {
      this.#surface.setPointerCapture(event.pointerId);
      this.#isDragging = true;
      this.#extendTo(hit.range, event.shiftKey);
    }
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const hit = this.#hit(event);
    this.#surface.classList.toggle('ticks', hit?.isMargin ?? false);
    if (this.#isDragging) {
      if (hit && !hit.isMargin) {
        this.#extendTo(hit.range, true);
      }
    } else if (JSON.stringify(hit?.range) !== JSON.stringify(this.#pointed)) {
      this.#mark(this.#chosen, hit?.range);
    }
  }

  /**
   * @param {Cells} cursor
   * @param {boolean} keepsAnchor
   */
  #extendTo(cursor, keepsAnchor) {
    this.#cursor = cursor;
    this.#anchor = keepsAnchor && this.#chosen ? this.#anchor : cursor;
    this.#mark(joined(this.#anchor, cursor));
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (!this.#map || event.altKey) {
      return;
    }
    const [bottom, right] = [this.#map.rows.length - 1, this.#map.panels[0].length - 1];
    const { top: row, left: column } = this.#cursor;
    const next = {
      ArrowUp: [row - 1, column], ArrowDown: [row + 1, column], ArrowLeft: [row, column - 1],
      ArrowRight: [row, column + 1], Home: [0, 0], End: [bottom, right],
    }[event.key];
    if (next) {
      event.preventDefault();
      const within = cell(Math.max(0, Math.min(bottom, next[0])), Math.max(0, Math.min(right, next[1])));
      this.#extendTo(this.#chosen || !event.key.startsWith('Arrow') ? within : this.#cursor, event.shiftKey);
      this.#follow();
    } else if (event.key === ' ' && this.#chosen) {
      event.preventDefault();
      this.#tick({ ...this.#chosen, ...event.shiftKey && { left: 0, right }, ...event.ctrlKey && { top: 0, bottom } });
    }
  }
}
