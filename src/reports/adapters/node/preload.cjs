// Runs as every Node process of a check starts, and attaches to the test runner if the process turns out to be one.
'use strict';

const Module = require('module');
const { basename, join } = require('path');
const { FOLDER, Session, claim, relative, say } = require('./session.cjs');

// These have no adapter. Saying that one ran has its output read, and its test files taken as reached.
const UNADAPTED = /^(ava|borp|cypress|jasmine|karma|lab|playwright|qunit|tap|tape|uvu|web-test-runner|wtr)$/;
const ON_LOAD = [
  [/\/node_modules\/mocha\/lib\/mocha\.c?js$/, (module) => require('./mocha.cjs').adapt(module.exports)],
  [/\/node_modules\/@jest\/core\/build\/(jest|index)\.js$/, (module) => require('./jest.cjs').adaptCore(module)],
  [/\/node_modules\/@jest\/test-result\/build\/index\.js$/, (module) => require('./jest.cjs').adaptResults(module)],
  [/\/node_modules\/tape\/index\.js$/, () => Session.mayBegin() && say({ event: 'unadapted', runner: 'tape' })],
];

function watchModules() {
  const { load } = Module.prototype;
  Module.prototype.load = function loadAndAdapt(filename) {
    const loaded = load.apply(this, arguments);
    ON_LOAD.find(([pattern]) => pattern.test(filename))?.[1](this);
    return loaded;
  };
}

/** Yarn puts a `node` of its own first on PATH. Ours restores this file to NODE_OPTIONS where a script has set them. */
function stayFirstOnPath() {
  const { prototype } = require('child_process').ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function spawnWithPath(options) {
    options.envPairs = options.envPairs?.map((pair) => pair.replace(/^PATH=/, `PATH=${FOLDER}/bin:`));
    return spawn.call(this, options);
  };
}

/** Vitest loads no CommonJS of its own, so it is told of the reporter as a user would tell it. */
function addVitestReporter() {
  const hasOwn = process.argv.some((word) => word.startsWith('--reporter'));
  const reporters = [...(hasOwn ? [] : ['default']), join(__dirname, 'vitest.mjs')];
  const end = process.argv.includes('--') ? process.argv.indexOf('--') : process.argv.length;
  process.argv.splice(end, 0, ...reporters.map((reporter) => `--reporter=${reporter}`));
  globalThis[Symbol.for('countersign.replacedReporters')] = !hasOwn;
}

if (Session.mayBegin() && require('worker_threads').isMainThread) {
  const entry = process.argv[1] ?? '';
  const program = basename(entry).replace(/\.[cm]?js$/, '');
  const known = [program, entry.match(/.*\/node_modules\/([^/]+)\//)?.[1]].find((name) => UNADAPTED.test(name));
  if (known && entry.includes('/node_modules/')) {
    say({ event: 'unadapted', runner: known });
    claim();
  } else if (program === 'vitest') {
    addVitestReporter();
  } else if (/^yarn(pkg)?$/.test(program)) {
    stayFirstOnPath();
  } else {
    watchModules();
    require('./node-test.cjs').adapt();
    // A script that is its own runner is judged by its exit status.
    const isStartedByHand = !process.env.NODE_TEST_CONTEXT && !process.execArgv.includes('--test');
    const file = entry && !entry.includes('/node_modules/') && isStartedByHand ? relative(entry) : undefined;
    if (file) say({ event: 'reached', file });
  }
}
