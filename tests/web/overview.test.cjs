// The Overview tab, and what changed most.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { open, scratch, serve, writeLayers, writeSafetensors } = require('./harness.cjs');

/** Points in the map as it is drawn now. */
async function places(user, server) {
  await user.sees('#map-reading', /./);
  const box = await user.page.locator('#layer-map').boundingBox();
  const { rows, panels: [columns] } = await server.ask('map', { stack: 0, ...box, letter: 6.6, line: 14 });
  const x = (tile) => box.x + tile.x + tile.width / 2;
  const y = (tile) => box.y + tile.y + tile.height / 2;
  const column = (label) => columns.find((each) => each.label === label);
  return {
    cell: (row, label) => [x(column(label)), y(rows[row])],
    row: (row) => [x(rows[row]), y(rows[row])],
    column: (label) => [x(column(label)), y(column(label))],
  };
}

const skips = async (server) => (await server.ask('recipe')).command.match(/(?<=--skip )\S+/g) ?? [];

test('the map opens first, leads to the tree, and ticks rows, columns and ranges', async (t) => {
  const server = await serve(t, writeLayers(scratch(t)('m.safetensors')));
  const user = await open(t, server.url);
  const { mouse, keyboard } = user.page;
  const at = await places(user, server);
  await mouse.click(...at.cell(3, 'up'));
  await user.sees('#map-reading', 'layers.3 · mlp.up: 16 B');
  await user.sees('#tree [aria-selected=true] [title="layers.3.mlp.up"]', 'up');

  await mouse.click(...at.column('q'));
  await user.sees('#summary', 'Restores 12 of 18');
  assert.deepEqual(await skips(server), ['\'layers.*.attn.q\'']);
  await user.press('Undo');
  await user.sees('#summary', 'Restores 18 of 18');
  await mouse.click(...at.row(5));
  await user.sees('#summary', 'Restores 15 of 18');
  assert.deepEqual(await skips(server), ['layers.5']);

  await mouse.move(...at.cell(2, 'down'));
  await mouse.down();
  await mouse.move(...at.cell(1, 'up'));
  await mouse.up();
  await user.press('Untick');
  await user.sees('#summary', 'Restores 11 of 18');
  assert.deepEqual(await skips(server), ['layers.1.mlp', 'layers.2.mlp', 'layers.5']);
  await user.sees('#map-toggle', /^Tick/);
  await user.photograph('web-overview');
  await user.press('Undo');
  await user.sees('#summary', 'Restores 15 of 18');

  await user.page.locator('#layer-map').focus();
  for (const key of ['Home', 'Shift+ArrowDown', 'Shift+Space']) {
    await keyboard.press(key);
  }
  await user.sees('#summary', 'Restores 9 of 18');
  assert.deepEqual(await skips(server), ['layers.0', 'layers.1', 'layers.5']);
  assert.equal((await server.ask('cells', { stack: 0, range: { top: 0, left: 0, bottom: 6, right: 0 } })).status, 400);
});

test('the map asks for a scan, and follows the theme', async (t) => {
  const server = await serve(t, writeLayers(scratch(t)('m.safetensors'), (layer) => (layer === 2 ? NaN : 3)));
  const user = await open(t, server.url);
  await user.page.getByLabel('Colour by').selectOption('Norm');
  await user.page.locator('#map-remedy').click();
  await user.sees('#map-legend', 'NaN');
  await user.sees('#health', 'NaN');
  await user.sees('#tasks', 'NaN');
  const at = await places(user, server);
  await user.page.mouse.move(...at.cell(0, 'q'));
  await user.sees('#map-reading', 'norm 3');
  for (const [colorScheme, red] of [['light', '209,52,43,255'], ['dark', '240,96,90,255']]) {
    await user.page.emulateMedia({ colorScheme });
    await user.page.waitForFunction(([canvas, [x, y], colour]) => {
      const { left, top } = canvas.getBoundingClientRect();
      return String(canvas.getContext('2d').getImageData(x - left - 40, y - top, 1, 1).data) === colour;
    }, [await user.page.locator('#layer-map canvas').first().elementHandle(), at.cell(2, 'q'), red]);
  }
  // The hidden map must not fail to draw.
  await user.tab('Node');
  await user.page.emulateMedia({ colorScheme: 'light' });
  await user.sees('#node-tab', '18 leaves');
});

test('a trace finds the step in which a layer blew up', async (t) => {
  const at = scratch(t);
  for (const step of [1, 2, 3, 4]) {
    writeLayers(at('run', `step-${step}`, 'model.safetensors'), (layer) => (layer === 4 && step >= 3 ? 100 : 1));
  }
  const alone = await serve(t, at('run/step-2'));
  for (const route of ['run', 'trace']) {
    assert.equal((await alone.ask(route)).status, 403);
  }
  const server = await serve(t, at('run'));
  const user = await open(t, server.url);
  await user.sees('#run-reading', 'No damage in the metadata of 4 steps');
  await user.page.mouse.click(...(await places(user, server)).cell(4, 'q'));
  await user.sees('#trace-subject', 'layers.4 · attn.q');
  await user.press('Trace');
  await user.sees('#run-reading', 'Last good step: step-2. First bad step: step-3');
  await user.sees('#run-legend', 'norm 1 to 100');
  await user.page.getByRole('button', { name: '3 first bad' }).hover();
  await user.sees('#run-reading', 'norm 100 · change 99');
  await user.photograph('web-run');
  await user.press('2 last good');
  await user.sees('#run-line [aria-current=true]', '2 last good');
});

test('a trace is cancelled', async (t) => {
  const at = scratch(t);
  for (const step of ['step-1', 'step-2']) {
    writeSafetensors(writeLayers(at('run', step, 'model.safetensors')), { w: [[2 ** 18, 2 ** 18]] });
  }
  const user = await open(t, (await serve(t, at('run'))).url);
  await user.press('Trace');
  await user.page.locator('#run-pane').getByRole('button', { name: 'Cancel' }).click();
  await user.sees('#run-reading', 'Cancelled');
});

test('Compare ranks tensors, layers and parts, and colours the map', async (t) => {
  const at = scratch(t);
  const changed = { '1 attn.q': 5, '4 mlp.up': 4, '4 mlp.down': 4 };
  const server = await serve(t, writeLayers(at('a.safetensors'), (layer, part) => changed[`${layer} ${part}`] ?? 1),
    writeLayers(at('b.safetensors')));
  const user = await open(t, `${server.url}#tab=compare`);
  await user.press('Compare');
  const first = '#differences tbody tr:first-child';
  await user.sees(first, /layers\.1\.attn\.q.*4$/);
  // √(3² + 3²) / √3 is more than 4 / √3.
  await user.page.getByLabel('Ranking').selectOption('Rank layers');
  await user.sees(first, /layers\.4.*2 of 3 leaves.*2\.45$/);
  // 4 / √6
  await user.page.getByLabel('Ranking').selectOption('Rank parts');
  await user.sees(first, /layers\.\* · q.*1 of 6 leaves.*1\.63$/);
  await user.tab('Overview');
  await user.page.mouse.move(...(await places(user, server)).cell(4, 'up'));
  assert.equal(await user.page.getByLabel('Colour by').inputValue(), 'Difference');
  await user.sees('#map-reading', /layers\.4 · mlp\.up: 16 B.* 3\b/);
});
