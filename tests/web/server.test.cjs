const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { outcome, output, scratch, serve, writeSafetensors } = require('./harness.cjs');

function refused(answer, status, words) {
  assert.equal(answer.status, status, JSON.stringify(answer));
  assert.match(answer.error ?? answer.text, words);
}

async function ended(server) {
  for (;;) {
    const { tasks } = await server.ask('tasks');
    if (tasks.every((task) => task.state !== 'running')) {
      return tasks.map((task) => task.state);
    }
    await sleep(20);
  }
}

test('every request needs the token, and a fitting Host and Origin', async (t) => {
  const server = await serve(t, scratch(t)('demo'));
  assert.match(server.url, /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
  assert.ok(server.ssh.includes(`-L ${server.port}:127.0.0.1:${server.port} `), server.ssh);
  for (const address of ['/', '/main.js', '/api/state', `/${'0'.repeat(32)}/`, `/${server.token.slice(0, -1)}/`,
    `/${server.token}0/`, '/download/0']) {
    refused(await server.send(address), 403, /token/);
    refused(await server.send(address, { method: 'POST', body: '{}' }), 403, /token/);
  }
  for (const host of ['example.invalid', 'localhost.example.invalid:80']) {
    refused(await server.ask('state', {}, { headers: { host } }), 403, /Host/);
  }
  for (const origin of ['http://example.invalid', 'null', 'http://127.0.0.1:1']) {
    refused(await server.ask('undo', {}, { headers: { origin } }), 403, /Origin/);
  }
  const tunnelled = { host: 'localhost:1234', origin: 'http://localhost:1234' };
  assert.equal((await server.ask('state', {}, { headers: tunnelled })).status, 200);
  assert.match((await server.send(`/${server.token}/`)).headers['content-security-policy'], /^default-src 'none'/);
});

test('only the named checkpoints are read', async (t) => {
  const at = scratch(t);
  const [named, other] = ['named', 'other'].map((name) => writeSafetensors(at(`${name}.safetensors`), { w: [[1]] }));
  const server = await serve(t, at('demo'), named);
  for (const address of ['../other.safetensors', `%2e%2e/${other}`, other, 'jsconfig.json']) {
    refused(await server.send(`/${server.token}/${address}`), 404, /no page/);
  }
  for (const location of [other, at('absent'), `${at('demo')}/../other.safetensors`]) {
    refused(await server.ask('fields', { fields: { like: location } }), 403, /not served/);
    refused(await server.ask('fields', { fields: { rules: `fallback ${location}` } }), 403, /not served/);
    for (const rules of ['last 2', `average ${location}`, `adapter ${location}`, `config ${location}`,
      `package ${JSON.stringify({ tokenizer: location })}`]) {
      refused(await server.ask('fields', { fields: { rules } }), 403, /not served/);
    }
    refused(await server.ask('job', { layout: 'hf', config: location }), 403, /not served/);
    refused(await server.ask('job', { layout: location }), 403, /reads no layout's file/);
  }
  assert.equal((await server.ask('fields', { fields: { like: named } })).status, 200);
  const { recipe } = await server.ask('recipe');
  refused(await server.ask('load-recipe', { text: recipe.replace(named, other) }), 403, /not served/);
  refused(await server.ask('state', { checkpoint: 2 }), 400, /'checkpoint' must be a whole number from 0 to 1/);
});

test('jobs write only into the output folder', async (t) => {
  const at = scratch(t);
  refused(await (await serve(t, at('demo'))).ask('job', { name: 'x', revision: 0 }), 403,
    /the “output-dir” option of 'shardscope serve'/);
  fs.cpSync(at('demo'), at('out/second'), { recursive: true });
  fs.symlinkSync(at('elsewhere'), at('out/link'));
  const server = await serve(t, at('demo'), at('out/second'), '--output-dir', at('out'));
  for (const name of ['', '.', '..', '../x', at('x'), 'a/b', 'link', 'x\0y', 'x'.repeat(300)]) {
    refused(await server.ask('job', { name, revision: 0, overwrite: true }), 403, /write only directly into/);
  }
  refused(await server.ask('job', { name: 'second', revision: 0, overwrite: true }), 400, /never modified/);
  await server.ask('preset', { name: 'Weights only' });
  refused(await server.ask('job', { name: 'x', revision: 0 }), 409, /choices were changed/);
  assert.equal((await server.ask('job', { name: 'x', revision: 1 })).status, 200);
  assert.deepEqual(await ended(server), ['done']);
  refused(await server.ask('job', { name: 'x', revision: 1 }), 400, /already exists/);
  assert.deepEqual(fs.readdirSync(at()), ['demo', 'out']);
  assert.deepEqual(fs.readdirSync(at('out')), ['link', 'second', 'x']);
});

test('a cancelled or interrupted job leaves nothing', async (t) => {
  const at = scratch(t);
  const file = writeSafetensors(at('m.safetensors'), { w: [[2 ** 15, 2 ** 14]] });
  const server = await serve(t, file, '--output-dir', at('out'));
  await server.ask('cancel', await server.ask('job', { name: 'x', revision: 0 }));
  assert.deepEqual(await ended(server), ['cancelled']);
  assert.equal((await server.ask('job', { name: 'x', revision: 0 })).status, 200);
  await server.stop();
  assert.deepEqual(fs.readdirSync(at('out')), []);
});

test('bad requests get a 4xx and a sentence', async (t) => {
  const at = scratch(t);
  const server = await serve(t, writeSafetensors(at('m.safetensors'), { a: [[2, 3, 4]], b: [[0]] }));
  for (const body of ['{', '[]', '['.repeat(100000), '{"count": 1e999}']) {
    refused(await server.ask('rows', body), 400, /one JSON object/);
  }
  refused(await server.ask('rows', { count: 501 }), 400, /from 0 to 500/);
  refused(await server.ask('picture', { node: 1, width: 1025 }), 400, /from 1 to 1024/);
  refused(await server.ask('picture', { node: 1, view: { index: [2, 0, 0] } }), 400, /does not lie within/);
  refused(await server.ask('nothing'), 404, /no page or route/);
  refused(await server.send(`/${server.token}/api/undo`), 405, /POST/);
  refused(await server.ask('state', '', { headers: { 'content-length': 2 ** 24 + 1 } }), 413, /at most 16/);
  refused(await server.ask('state', '', { headers: { 'transfer-encoding': 'chunked' } }), 411, /Content-Length/);
  assert.equal((await server.send(`/${server.token}/`, { headers: { long: 'x'.repeat(33000) } })).status, 431);

  const members = ['checkpoint node nodes filter order clicked flipped reveal first count columns name fields typing',
    'text view zoom x y move_down width shading exact grid entry cell rank_memory task',
    'rank revision step choices other difference row top height place format'].join(' ').split(' ');
  const oddities = [-1, 0, 2, 2 ** 53, 0.5, 'x', true, [-1], [1, 1], { rows: { first: 9 }, down: 2, across: 2 }];
  const routes = 'rows node toggle preset fields load-recipe picture read-out statistics histogram plan shards cancel' +
    ' step join table export compare comparison dismiss';
  for (const route of routes.split(' ')) {
    await Promise.all([0, 1, 2].map(async (node) => {
      for (const given of members.flatMap((member) => oddities.map((odd) => ({ node, grid: 0, [member]: odd })))) {
        const { status, error } = await server.ask(route, given);
        assert.ok(status === 200 || (status >= 400 && status < 500 && error),
          `${route} ${JSON.stringify(given)}: ${error}`);
      }
    }));
  }
});

test('work is capped, and stops when its client leaves', async (t) => {
  const file = writeSafetensors(scratch(t)('m.safetensors'), { w: [[2 ** 19, 2 ** 19]] });
  const server = await serve(t, file, file, file);
  const leaving = new AbortController();
  const asked = [1, 2, 3, 4, 5].map(() => server.ask('statistics', { node: 1 }, { signal: leaving.signal }));
  refused(await Promise.race(asked), 429, /4 requests are at work/);
  leaving.abort();
  await Promise.allSettled(asked);
  assert.equal((await server.ask('node')).status, 200);

  await server.ask('scan', { checkpoint: 0 });
  await server.ask('scan', { checkpoint: 1 });
  refused(await server.ask('scan', { checkpoint: 2 }), 429, /2 tasks are running/);
});

test('large bodies are held and parsed one at a time', async (t) => {
  const server = await serve(t, writeSafetensors(scratch(t)('m.safetensors'), { w: [[1]] }));
  const peak = () => Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${server.pid}/status`, 'utf8'))[1]);
  const body = JSON.stringify({ padding: Array(2 ** 19).fill([]) });
  const idle = peak();
  await server.ask('state', body);
  const one = peak() - idle;
  const answers = await Promise.all(Array.from({ length: 8 }, () => server.ask('state', body)));
  assert.deepEqual(answers.map(({ status }) => status), Array(8).fill(200));
  assert.ok(peak() - idle < 2.5 * one, `one took ${one} KiB, and eight ${peak() - idle} KiB`);
});

test('one rank\'s file is joined with the others, as by ls', async (t) => {
  const file = path.join(__dirname, '../fixtures/ranks/llama2/model/consolidated.00.safetensors');
  const { checkpoints } = await (await serve(t, file, '--merge', 'llama')).ask('about');
  assert.equal(checkpoints[0].headline, output('ls', file, '--merge', 'llama').split('\n')[1]);
});

test('a job keeps to the rank memory, and refusals name controls', async (t) => {
  const at = scratch(t);
  const server = await serve(t, at('demo'), '--output-dir', at('out'));
  refused(await server.ask('job', { name: 'x', revision: 0, rank_memory: '1KiB' }), 409, /1 KiB of Rank memory/);
  assert.deepEqual(fs.readdirSync(at('out')), []);
  await server.ask('job', { name: 'x', revision: 0, rank_memory: '1GiB' });
  assert.deepEqual(await ended(server), ['done']);
  refused(await server.ask('job', { name: 'x', revision: 0 }), 400, /with Overwrite/);
  refused(await server.ask('fields', { fields: { rules: 'cast w' } }), 400, /^“cast” \(in Rules\)/);
});

test('a server that cannot start says why', async (t) => {
  const at = scratch(t);
  const { port } = await serve(t, at('demo'));
  for (const [option, value, words] of [
    ['--port', String(port), /choose another --port/], ['--bind', 'nowhere', /not a numeric address/],
    ['--output-dir', at('absent'), /is not a folder/], ['--output-dir', at('demo'), /inside the source/]]) {
    const { status, stderr } = outcome('serve', at('demo'), option, value);
    refused({ status, text: stderr }, 2, words);
  }
});
