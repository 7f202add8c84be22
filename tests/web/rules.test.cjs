const assert = require('node:assert/strict');
const { test } = require('node:test');
const { open, scratch, serve, writeSafetensors } = require('./harness.cjs');

test('rules are phrases that can be edited, reordered and removed', async (t) => {
  const server = await serve(t, writeSafetensors(scratch(t)('m.safetensors'), { a: [[2]], b: [[2]] }));
  const user = await open(t, `${server.url}#tab=plan`);
  const text = user.page.getByLabel('Rules');
  const control = (position, name) => user.page.locator('#rule-list li').nth(position).getByRole('button', { name });
  const first = (phrase) => user.sees('#rule-list li:first-child', phrase);
  await first('None');
  assert.ok(await text.isHidden());
  await user.press('Text');
  await text.fill('cast a=bfloat16\ncast b=float16');
  await user.press('Text');
  await first('Cast a to bfloat16');
  assert.ok(await control(0, 'earlier').isDisabled());

  await control(0, 'later').click();
  await first('Cast b to float16');
  await control(0, 'Edit').click();
  await user.page.keyboard.press('Control+a');
  await user.page.keyboard.type('nonsense\n');
  await user.sees('#rule-list [role=alert]', 'nonsense');
  await user.photograph('web-rules');
  await user.page.keyboard.press('Control+a');
  await user.page.keyboard.type('float64\n');
  await first('Cast b to float64');
  assert.equal((await text.inputValue()).trim(), 'cast b=float64\ncast a=bfloat16');

  await control(0, 'Remove').click();
  await first('Cast a to bfloat16');
  assert.equal((await server.ask('state')).fields.rules.trim(), 'cast a=bfloat16');
  await user.press('Undo');
  await first('Cast b to float64');
});

test('an edited rule can name nothing that is not served', async (t) => {
  const at = scratch(t);
  const [named, other] = ['named', 'other'].map((name) => writeSafetensors(at(`${name}.safetensors`), { w: [[1]] }));
  const server = await serve(t, at('demo'), named);
  await server.ask('fields', { fields: { rules: `fallback ${named}` } });
  assert.equal((await server.ask('rule', { position: 0, action: 'edit', setting: other })).status, 403);
  assert.equal((await server.ask('rule', { position: 1, action: 'remove' })).status, 400);
  assert.equal((await server.ask('rule', { position: 0, action: 'remove', revision: 0 })).status, 409);
});
