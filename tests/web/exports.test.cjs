const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');
const { open, output, scratch, serve } = require('./harness.cjs');
const { bytesOf, copied, makeFiles, runElsewhere } = require('./jobs_harness.cjs');

test('the footer and the dialog copy the whole job, for any folder', async (t) => {
  const at = scratch(t);
  makeFiles(at);
  const near = (name) => path.relative('.', at(name));
  const server = await serve(t, near('run/step_3/model.safetensors'), near('lora'), '--output-dir', near('out'));
  await server.ask('fields', { fields: { rules: `adapter ${near('lora')}` } });
  const user = await open(t, `${server.url}#tab=plan`);
  await user.page.getByLabel('Rank memory').fill('1KiB');
  const footer = await copied(user, 'footer');
  assert.match(footer, / --rank-memory 1024$/);
  runElsewhere(footer);
  const adapterOf = (recipe) => path.normalize(JSON.parse(recipe).rules.find((rule) => rule.adapter).adapter);
  assert.ok(adapterOf(await user.recipe()).startsWith(at('lora')));
  assert.doesNotMatch(await copied(user, 'footer', 'Copy as Python'), /["']\.\.\//);

  await user.press('Restore…');
  await user.page.getByLabel('Name').fill('merged');
  await user.page.getByLabel('Format').selectOption('safetensors');
  await user.page.getByLabel('Overwrite a').check();
  await user.page.getByLabel('Verify: read').check();
  const command = await copied(user, '#job');
  assert.match(command, / --to safetensors --overwrite --verify --rank-memory 1024$/);
  assert.match(await copied(user, '#job', 'Copy as Python'), /overwrite=True, verify=True, rank_memory=1024/);
  const save = user.page.locator('#job').getByRole('button', { name: 'Download recipe' });
  const recipe = String(await user.downloaded(() => save.click()));
  assert.ok(adapterOf(recipe).startsWith(at('lora')) && recipe.includes('"safetensors"'), recipe);

  runElsewhere(command);
  assert.equal(JSON.parse(output('ls', at('out/merged'), '--json')).format, 'safetensors');
  // As intents.json works it out for the merge.
  assert.deepEqual(bytesOf(at('out/merged'), 'model.layers.0.proj.weight'),
    Buffer.from(new Float32Array([7, 12, 8, 17]).buffer));
});
