// The keyboard, the pointer, and what must stay legible.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { open, scratch, serve, writeSafetensors } = require('./harness.cjs');

test('Down on Presets only opens them, and sorting keeps the focus', async (t) => {
  const server = await serve(t, writeSafetensors(scratch(t)('m.safetensors'), { a: [[1]], b: [[2]] }));
  const user = await open(t, server.url);
  await user.tick('a');
  await user.sees('#summary', 'Restores 1 of 2');
  await user.page.locator('#presets').focus();
  for (const key of ['ArrowDown', 'ArrowDown', 'Escape', 'ArrowDown']) {
    await user.page.keyboard.press(key);
  }
  await user.sees('[role=menuitem]:focus', 'Everything');
  assert.equal((await server.ask('state')).revision, 1);
  await user.page.keyboard.press('Enter');
  await user.sees('#summary', 'Restores 2 of 2');

  await user.page.getByRole('button', { name: 'Size' }).focus();
  for (const direction of ['descending', 'ascending']) {
    await user.page.keyboard.press('Enter');
    await user.sees(`[aria-sort=${direction}] :focus`, 'Size');
  }
});

test('a value is read out after a zoom and by keyboard, and a pan follows the drag', async (t) => {
  const numbers = Array.from({ length: 16 * 16 }, (_, i) => i);
  const file = writeSafetensors(scratch(t)('m.safetensors'), { w: [[16, 16], numbers] });
  const user = await open(t, `${(await serve(t, file)).url}#node=1&tab=values`);
  const { mouse, keyboard } = user.page;
  await user.sees('#statistics', 'max 255');
  await user.page.locator('#figure').focus();
  for (const key of ['ArrowRight', 'ArrowRight', 'ArrowDown']) {
    await keyboard.press(`Shift+${key}`);
  }
  await user.sees('#read-out', '[1, 1] = 17');

  const box = await user.page.locator('#figure .surface').boundingBox();
  const moveTo = (x, y) => mouse.move(box.x + x * box.width, box.y + y * box.height);
  await moveTo(0.3, 0.3);
  await user.sees('#read-out', '[4, 4] = 68');
  await keyboard.press('+');
  await user.sees('#figure', '[4:12, 4:12]');
  await user.sees('#read-out', '[6, 6] = 102');

  const left = async () => (await user.page.locator('#figure .picture image').boundingBox()).x;
  const before = await left();
  await mouse.down();
  await moveTo(0.55, 0.3);
  assert.ok(Math.abs(await left() - before - box.width / 4) < 2, 'the picture moves before the release');
  await mouse.up();
  await user.sees('#figure', '[4:12, 2:10]');
  await user.sees('#read-out', '[6, 6] = 102');
});

test('the Leaves table keeps its paths on one line at 1280 px', async (t) => {
  const user = await open(t, `${(await serve(t, scratch(t)('demo'))).url}#tab=plan`);
  await user.page.getByLabel('Mesh').fill('dp=3,tp=4');
  await user.sees('#verdict', 'dp 3 × tp 4');
  await user.tab('Leaves');
  await user.photograph('web-leaves');
  const { tallest, overflow } = await user.page.locator('#leaves').evaluate((panel) => ({
    tallest: Math.max(...[...panel.querySelectorAll('th[scope=row]')].map((cell) => cell.offsetHeight)),
    overflow: panel.scrollWidth - panel.clientWidth,
  }));
  assert.ok(tallest > 0 && tallest < 24, String(tallest));
  assert.equal(overflow, 0);
});

test('checkpoints with one name are told apart', async (t) => {
  const at = scratch(t);
  const files = ['first', 'second'].map((folder) => {
    fs.mkdirSync(at(folder));
    return writeSafetensors(at(folder, 'm.safetensors'), { w: [[1]] });
  });
  const user = await open(t, `${(await serve(t, ...files, files[0], at('demo'))).url}?checkpoint=1`);
  assert.deepEqual(await user.page.locator('#checkpoints option').allTextContents(),
    ['first/m.safetensors', 'second/m.safetensors', 'first/m.safetensors (2)', 'demo']);
  assert.equal(await user.page.title(), 'second/m.safetensors – shardscope');
});
