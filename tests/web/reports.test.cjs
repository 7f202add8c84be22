const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { open, outcome, output, scratch, writeSafetensors } = require('./harness.cjs');

const markup = '"><img src=x onerror=alert(1)>&amp;';

async function read(t, file) {
  const user = await open(t, pathToFileURL(file).href, { offline: true });
  assert.equal(await user.page.locator('script, img, link').count(), 0);
  assert.equal(await user.page.evaluate(() => getComputedStyle(document.body).maxWidth), '1100px', 'its style applies');
  return user;
}

test('a listing and a comparison', async (t) => {
  const at = scratch(t);
  const a = writeSafetensors(at('a.safetensors'), { [markup]: [[2], [1, 2]], w: [[1], [5]] });
  const b = writeSafetensors(at('b.safetensors'), { [markup]: [[2], [1, 2.25]], w: [[1], [5]] });
  assert.equal(output('ls', a, '--report', at('r.html')), output('ls', a));
  await (await read(t, at('r.html'))).sees('tr', `${markup}float32[2]8 B`);

  assert.equal(outcome('diff', a, b, '--atol', '0.1', '--report', at('r.html')).status, 1);
  const user = await read(t, at('r.html'));
  await user.sees('tr', `${markup}changed`);
  await user.sees('tr', '0.25 at [1]');
  await user.sees('pre', '--atol 0.1');
});

test('a dry run and a check', async (t) => {
  const at = scratch(t);
  output('reshard', at('demo'), at('new'), '--ranks', '3', '--dry-run', '--save-plan', at('plan.json'),
    '--report', at('dry.html'));
  const user = await read(t, at('dry.html'));
  await user.sees('.verdict', '✓ Every element');
  await user.sees('.shards', 'New on 3 ranks');
  await user.photograph('report');
  assert.ok(!fs.existsSync(at('new')));

  assert.equal(outcome('check', at('plan.json'), '--rank-memory', '1KiB', '--report', at('check.html')).status, 1);
  await (await read(t, at('check.html'))).sees('.problems', 'capacity');
});

test('a report replaces nothing else', (t) => {
  const at = scratch(t);
  fs.writeFileSync(at('notes.html'), '<!doctype html>mine');
  for (const [words, sentence] of [
    [['ls', at('demo'), '--report', at('notes.html')], /not a report/],
    [['ls', at('demo'), '--report', at('out')], /not a report/],
    [['ls', at('demo'), '--report', at('demo/r.html')], /inside the source/],
    [['restore', at('demo'), at('new'), '--report', at('r.html')], /needs --dry-run/]]) {
    const { status, stderr } = outcome(...words);
    assert.equal(status, 2);
    assert.match(stderr, sentence);
  }
  assert.equal(fs.readFileSync(at('notes.html'), 'utf8'), '<!doctype html>mine');
  assert.deepEqual(fs.readdirSync(at()), ['demo', 'notes.html', 'out']);
});
