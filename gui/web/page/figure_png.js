// A figure as it is on the screen, as a PNG.

/** What styles give to the parts of a drawing, whose places are in their attributes. */
const paint = /^(fill|stroke|font|text-anchor|dominant|paint|opacity|transform$|overflow|vector|image|shape-rendering)/;

/**
 * @param {HTMLElement} figure
 * @returns {Promise<string>} A data address.
 */
export async function pngOf(figure) {
  // An image sees no style sheet, so the copy carries its styles.
  const copy = /** @type {HTMLElement} */ (figure.cloneNode(true));
  const copies = [copy, ...copy.querySelectorAll('*')];
  [figure, ...figure.querySelectorAll('*')].forEach((element, i) => {
    const style = getComputedStyle(element);
    const isDrawn = element instanceof SVGElement && element.ownerSVGElement !== null;
    for (const name of [...style].filter((each) => !isDrawn || paint.test(each))) {
      /** @type {HTMLElement} */ (copies[i]).style.setProperty(name, style.getPropertyValue(name));
    }
  });
  const { offsetWidth: width, offsetHeight: height } = figure;
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">` +
    `<foreignObject width="100%" height="100%">${new XMLSerializer().serializeToString(copy)}</foreignObject></svg>`)}`;
  await image.decode();
  const canvas = Object.assign(document.createElement('canvas'), { width: 2 * width, height: 2 * height });
  canvas.getContext('2d')?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL('image/png');
}
