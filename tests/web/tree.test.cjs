// Folded repeats, columns, and the menu of a row.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { open, scratch, serve, writeLayers, writeSafetensors } = require('./harness.cjs');

test('repeats share a row, which ticks them all, unfolds and folds', async (t) => {
  const server = await serve(t, writeLayers(scratch(t)('m.safetensors')));
  const user = await open(t, server.url);
  await user.sees('#tree-rows [role=row]', /layers 0–5.*each 48 B/);
  await user.tick('up');
  await user.sees('#summary', 'Restores 12 of 18');
  await user.press('Unfold');
  await user.tick('3');
  await user.sees('#summary', 'Restores 13 of 18');
  await user.row('0').click();
  await user.page.keyboard.press('Enter');
  await user.row('layers 0–2, 4–5').waitFor();
  await user.row('3').waitFor();
  await user.filter('down');
  await user.sees('#tree-rows .name', /^5/);
  const { rows } = await server.ask('rows');
  assert.deepEqual(rows.filter((row) => row.depth === 1).map((row) => row.name), [...'012345']);
});

test('names keep their room, and columns are chosen', async (t) => {
  const name = 'post_attention_layernorm_weight';
  const user = await open(t, (await serve(t, writeSafetensors(scratch(t)('m.safetensors'), {
    [name]: [[49152, 576]], other: [[1]],
  }))).url);
  await user.tick(name);
  await user.sees('#tree-rows .status', 'Placeholder');
  const titles = () => user.page.locator('#tree-head [id^=column]').allTextContents();
  assert.deepEqual(await titles(), ['Name', 'dtype', 'Shape', 'Size']);
  assert.deepEqual(await user.page.locator('#tree-rows :is(.name, .dtype, .shape)')
    .evaluateAll((cells) => cells.map((cell) => cell.scrollWidth - cell.clientWidth)), Array(6).fill(0));
  await user.choose('Columns', 'dtype');
  await user.page.locator('#tree-head .dtype').waitFor({ state: 'detached' });
  await user.choose('Columns', 'Norm');
  await user.sees('#tree-head', 'Norm');
  assert.deepEqual(await titles(), ['Name', 'Shape', 'Size', 'Norm']);
});

test('a row has a menu, and shows what its rules skip', async (t) => {
  const server = await serve(t, writeLayers(scratch(t)('m.safetensors')));
  const user = await open(t, server.url);
  const take = async (...names) => {
    for (const name of names) {
      await user.page.getByRole('menuitem', { name }).click();
    }
  };
  const gives = async (action, words) => {
    await Promise.all([user.page.waitForResponse('**/row-action'), action()]);
    assert.match((await server.ask('recipe')).command, words);
  };
  await user.row('attn.q').click({ button: 'right' });
  await gives(() => take('Untick in every layer'), /restored --skip 'layers\.\*\.attn\.q'$/);
  await user.sees('#summary', 'Restores 12 of 18');
  await user.row('mlp').getByRole('button', { name: 'Menu' }).click();
  await gives(() => take('Cast to', 'bfloat16'), /--cast 'layers\.\*\.mlp=bfloat16'/);
  await user.row('layers').click();
  await user.page.keyboard.press('ContextMenu');
  await take('Rename…');
  await user.page.getByLabel('New name').fill('blocks');
  await gives(() => user.press('Rename'), /--rename \S*layers\S*=\S*blocks/);
  await user.page.locator('#renaming').waitFor({ state: 'detached' });

  await server.ask('fields', { fields: { rules: 'drop layers.2' } });
  await user.sees('#tree-rows [role=row]:has([title^="layers.2"]) .status', /skipped/i);
  assert.equal((await server.ask('row-action', { node: 1, action: 'None such' })).status, 400);
});
