// The pointer and the keys over a picture of values: zooming, panning and the read-out.
import { ask, coalesced } from './api.js';
import { make, pointIn } from './dom.js';

/** @typedef {{zoom?: number, x?: number, y?: number, move_down?: number, move_across?: number}} Move */
/** @typedef {{x: number, y: number}} Point In fractions of the picture. */
/** @typedef {{grid: number, cells: number[], view: import('./api.js').View}} Picture */

/** @type {Record<string, [number, number] | undefined>} */
export const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const clamp = (/** @type {number} */ number, /** @type {number} */ least, /** @type {number} */ most) =>
  Math.min(most, Math.max(least, number));

export class PictureControls {
  #figure;
  #line;
  #move;
  /** @type {Picture | null} */
  #picture = null;
  /** @type {Point | null} What is read out. */
  #point = null;
  #isKeyed = false;
  #cursor = make('span', { class: 'cursor' });
  /** @type {PointerEvent | null} */
  #dragStart = null;
  #wheelZoom = 1;

  /**
   * @param {HTMLElement} figure
   * @param {HTMLElement} line Gets the read-out.
   * @param {(move: Move) => void} move
   */
  constructor(figure, line, move) {
    this.#figure = figure;
    this.#line = line;
    this.#move = move;
    figure.addEventListener('pointerdown', (event) => {
      if (this.#picture && event.button === 0 && pointIn(event, `#${figure.id}`)) {
        this.#dragStart = event;
        figure.setPointerCapture(event.pointerId);
      }
    });
    figure.addEventListener('pointermove', (event) => this.#hover(event));
    figure.addEventListener('pointerup', (event) => this.#drop(event));
    figure.addEventListener('pointercancel', () => this.#dragStart && this.#drop(this.#dragStart));
    figure.addEventListener('wheel', (event) => this.#wheel(event), { passive: false });
    figure.addEventListener('keydown', (event) => this.#key(event));
  }

  /** @param {Picture | null} picture The one that is now drawn, or null if the figure holds something else. */
  show(picture) {
    this.#picture = picture;
    if (picture) {
      this.#readOut();
    }
  }

  /** A vector runs from left to right, whichever way it lies. */
  #isColumn() {
    return (this.#picture?.view.shape?.[this.#picture.view.across ?? -1] ?? 1) === 1;
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  #pan(right, down) {
    this.#move({ move_across: right, move_down: this.#isColumn() ? right : down });
  }

  /**
   * How far the picture has been dragged, which stops at the tensor's edges.
   * @param {PointerEvent} event
   */
  #dragged(event) {
    const box = this.#figure.querySelector('.surface')?.getBoundingClientRect();
    if (!box || !this.#dragStart || !this.#picture) {
      return { x: 0, y: 0, box };
    }
    const { shape = [], down, across, rows, columns } = this.#picture.view;
    const within = (/** @type {number} */ by, { first, count } = { first: 0, count: 1 }, size = 1) =>
      clamp(clamp(by, (first + count - size) / count, first / count), -1, 1);
    const x = (event.clientX - this.#dragStart.clientX) / box.width;
    const y = (event.clientY - this.#dragStart.clientY) / box.height;
    return this.#isColumn() ? { x: within(x, rows, shape[down ?? -1]), y: 0, box }
      : { x: within(x, columns, shape[across ?? -1]), y: within(y, rows, shape[down ?? -1]), box };
  }

  /** @param {PointerEvent} event */
  #slide(event) {
    const { x, y, box } = this.#dragged(event);
    for (const drawn of this.#figure.querySelectorAll('.picture :is(image, .line, .mark, .border:not(.surface))')) {
      // A line is drawn in fractions, and the rest in pixels.
      const { width, height } = !box || drawn.matches('.line') ? { width: 1, height: 1 } : box;
      /** @type {SVGElement} */ (drawn).style.translate = `${x * width}px ${y * height}px`;
    }
    this.#figure.querySelector('.picture')?.classList.toggle('dragged', x !== 0 || y !== 0);
    return { x, y };
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    if (this.#dragStart) {
      this.#slide(event);
    } else if (this.#picture) {
      this.#point = pointIn(event, `#${this.#figure.id}`);
      this.#isKeyed = false;
      this.#readOut();
    }
  }

  /** @param {PointerEvent} event */
  #drop(event) {
    if (!this.#dragStart) {
      return;
    }
    const { x, y } = this.#slide(event);
    this.#dragStart = null;
    this.#point = pointIn(event, `#${this.#figure.id}`);
    if (x !== 0 || y !== 0) {
      this.#pan(-x, -y);
    }
  }

  /**
   * @param {number} zoom
   * @param {Point} about
   */
  #zoom(zoom, { x, y }) {
    this.#move({ zoom, x, y: this.#isColumn() ? x : y });
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    const point = this.#picture && pointIn(event, `#${this.#figure.id}`);
    if (!point) {
      return;
    }
    event.preventDefault();
    if (this.#wheelZoom === 1) {
      setTimeout(() => {
        this.#zoom(clamp(this.#wheelZoom, 0.01, 100), point);
        this.#wheelZoom = 1;
      }, 80);
    }
    this.#wheelZoom *= 2 ** clamp(event.deltaY / 150, -1, 1);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const arrow = arrows[event.key];
    const zoom = { '+': 0.5, '=': 0.5, '-': 2 }[event.key];
    if (!this.#picture || event.ctrlKey || event.metaKey || event.altKey || !(arrow || zoom)) {
      return;
    }
    event.preventDefault();
    if (zoom) {
      this.#zoom(zoom, (this.#isKeyed && this.#point) || { x: 0.5, y: 0.5 });
    } else if (arrow && event.shiftKey) {
      const [rows, columns] = this.#isColumn() ? [1, this.#picture.cells[0]] : this.#picture.cells;
      const next = (/** @type {number} */ at, /** @type {number} */ by, /** @type {number} */ cells) =>
        (clamp(Math.floor(at * cells) + by, 0, cells - 1) + 0.5) / cells;
      const from = this.#point;
      this.#point = from ? { x: next(from.x, arrow[0], columns), y: next(from.y, arrow[1], rows) }
        : { x: next(0, 0, columns), y: next(0, 0, rows) };
      this.#isKeyed = true;
      this.#readOut();
    } else if (arrow) {
      this.#pan(arrow[0] / 4, arrow[1] / 4);
    }
  }

  #placeCursor() {
    const box = this.#figure.querySelector('.surface')?.getBoundingClientRect();
    const frame = this.#figure.getBoundingClientRect();
    this.#cursor.remove();
    if (box && this.#point && this.#isKeyed) {
      this.#cursor.style.left = `${box.left - frame.left + this.#point.x * box.width}px`;
      this.#cursor.style.top = `${box.top - frame.top + this.#point.y * box.height}px`;
      this.#figure.append(this.#cursor);
    }
  }

  #readOut = coalesced(async () => {
    this.#placeCursor();
    const given = this.#picture && this.#point && { grid: this.#picture.grid, ...this.#point };
    const answer = given ? await ask('read-out', given).catch(() => null) : null;
    if (this.#picture) {
      this.#line.textContent = answer?.sentence ?? '';
    }
  });
}
