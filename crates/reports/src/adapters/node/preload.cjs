// Runs as every Node process of a check starts, and attaches to the test runner if the process turns out to be one.
// Node 14 must be able to read it.
'use strict';

// Most processes are no runner, so this loads only what Node has loaded already. Each of `module`, `stream` and
// `worker_threads` would cost more than the whole of this file.
const EventEmitter = require('events');
const fs = require('fs');
const { basename, join } = require('path');

const Module = module.constructor;
// A worker thread has a stub in place of each function that acts on the whole process.
const IS_MAIN_THREAD = !process.abort.disabled;
const { closeSync, existsSync, openSync, readFileSync, realpathSync, writeSync } = fs;
const REAL_FS = { closeSync, existsSync, openSync, readFileSync, realpathSync, writeSync };
const session = () => requireLate('./session.cjs');

// These have no adapter. Saying that one ran has its output read, and its test files taken as reached.
const UNADAPTED =
  /^(ava|cypress|jasmine|karma|lab|nodeunit|playwright|qunit|tap|tape|test-runner|uvu|vows|web-test-runner|wtr)$/;
// A trial sets one commit's tests beside another's code. That a linter dislikes the mixture says nothing of the tests.
const LINTERS = /^(biome|eslint|jshint|oxlint|prettier|semistandard|standard|tsd|xo)$/;
const VITEST_BY_PATH = /\/node_modules\/vitest\/dist\/cli[\w-]*\.m?js$/;
const ON_LOAD = [
  [/\/node_modules\/mocha\/lib\/mocha\.c?js$/, (module) => requireLate('./mocha.cjs').adapt(module.exports)],
  [/\/node_modules\/@jest\/core\/build\/(jest|index)\.js$/, (module) => requireLate('./jest.cjs').adaptCore(module)],
  [/\/node_modules\/@jest\/test-result\/build\/index\.js$/, (module) => requireLate('./jest.cjs').adaptResults(module)],
  [/\/node_modules\/jest-config\/build\/index\.js$/, (module) => requireLate('./jest.cjs').adaptSettings(module)],
  [/\/node_modules\/tape\/index\.js$/, () => session().Session.mayBegin() && sayUnadapted('tape')],
  [/\/node_modules\/nodeunit(-x)?\/lib\/nodeunit\.js$/, () => session().Session.mayBegin() && sayUnadapted('nodeunit')],
];

/** By now the project may have replaced what Node reads a file with, and what that file takes from `fs`. */
function requireLate(file) {
  const theirs = Object.keys(REAL_FS).map((name) => [name, fs[name]]);
  theirs.forEach(([name]) => Reflect.set(fs, name, REAL_FS[name]));
  try {
    return require(file);
  } finally {
    theirs.forEach(([name, value]) => Reflect.set(fs, name, value));
  }
}

function sayUnadapted(runner) {
  session().say({ event: 'unadapted', runner });
}

function watchModules() {
  const { load } = Module.prototype;
  Module.prototype.load = function loadAndAdapt(filename) {
    const loaded = load.apply(this, arguments);
    if (filename.includes('/node_modules/')) ON_LOAD.find(([pattern]) => pattern.test(filename))?.[1](this);
    return loaded;
  };
}

/** However node:test was loaded, it makes a TestsStream before its first test, and every emitter is made by `init`. */
function watchForNodeTest(isStartedByHand) {
  // `--test` without isolation makes its stream before this file is loaded, and so may another preload.
  const mayBeMade = process.moduleLoadList.includes('NativeModule internal/test_runner/tests_stream');
  let adapter = isStartedByHand && !mayBeMade ? undefined : require('./node-test.cjs');
  adapter?.begin();
  if (mayBeMade) return adapter.adaptAtTheFirstEvent();
  const { init } = EventEmitter;
  EventEmitter.init = function initAndWatch() {
    if (this.constructor?.name === 'TestsStream') {
      adapter = adapter ?? requireLate('./node-test.cjs');
      adapter.adapt(this);
    }
    return init.apply(this, arguments);
  };
}

/** Yarn puts a `node` of its own first on PATH. Ours restores this file to NODE_OPTIONS where a script has set them. */
function stayFirstOnPath() {
  const { prototype } = require('child_process').ChildProcess;
  const { spawn } = prototype;
  const { FOLDER } = session();
  prototype.spawn = function spawnWithPath(options) {
    options.envPairs = options.envPairs?.map((pair) => pair.replace(/^PATH=/, `PATH=${FOLDER}/bin:`));
    return spawn.call(this, options);
  };
}

/** Vitest loads no CommonJS of its own, so it is told of the reporter as a user would tell it. */
function addVitestReporter() {
  const ours = join(__dirname, 'node_modules/vitest.mjs');
  // Vitest may start itself again.
  if (process.argv.includes(`--reporter=${ours}`)) return;
  const hasOwn = process.argv.some((word) => word.startsWith('--reporter'));
  const reporters = [...(hasOwn ? [] : ['default']), ours];
  const end = process.argv.includes('--') ? process.argv.indexOf('--') : process.argv.length;
  process.argv.splice(end, 0, ...reporters.map((reporter) => `--reporter=${reporter}`));
  globalThis[Symbol.for('countersign.replacedReporters')] = !hasOwn;
}

if (process.env.TEST_RESULTS_PIPE && IS_MAIN_THREAD) {
  const entry = process.argv[1] ?? '';
  const isInstalled = entry.includes('/node_modules/');
  const program = entry && basename(entry).replace(/\.[cm]?js$/, '');
  const names = isInstalled ? [program, entry.match(/.*\/node_modules\/([^/]+)\//)?.[1]] : [];
  const known = names.find((name) => UNADAPTED.test(name));
  const onlyJudges = LINTERS.test(program) || (program === 'tsc' && process.argv.includes('--noEmit'));
  if (isInstalled && onlyJudges && process.env.TEST_RESULTS_TRIAL) {
    process.exit(0);
  } else if (known) {
    sayUnadapted(known);
    session().claim();
  } else if (program === 'vitest' || VITEST_BY_PATH.test(entry)) {
    addVitestReporter();
  } else if (program === 'yarn' || program === 'yarnpkg') {
    stayFirstOnPath();
  } else {
    const isStartedByHand = !process.env.NODE_TEST_CONTEXT && !process.execArgv.includes('--test');
    watchModules();
    watchForNodeTest(isStartedByHand);
    // A script that is its own runner is judged by its exit status.
    if (entry && !isInstalled && isStartedByHand) session().reach(entry);
  }
}
