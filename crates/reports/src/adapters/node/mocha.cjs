// Mocha, by listening to its runner beside the project's reporter.
'use strict';

const { canary, ofChai, randomName } = require('./node_modules/canary.cjs');
const { IS_A_TRIAL, Session } = require('./session.cjs');

let session;

/** Loading test files runs their code, so a session begins before that. */
function begin() {
  if (!session && Session.mayBegin()) session = new Session('mocha');
}

/** Declares a test as the project does, and has a runner that no reporter hears run it. */
function tryTheCanary(Mocha, root, ours) {
  const chai = Object.values(require.cache).find(({ filename }) => filename?.endsWith('/node_modules/chai/index.js'));
  const [name, body, before] = [randomName(), canary(chai ? ofChai(chai.exports) : []), root.tests.length];
  (globalThis.it ?? globalThis.test)?.(name, body);
  const test = root.tests.splice(before).find((it) => it.title === name && it.fn) ?? new Mocha.Test(name, body);
  const runner = new Mocha.Runner(new Mocha.Suite(''));
  let failed = false;
  runner.suite.addTest(test);
  Object.assign(runner, { test }).on('fail', () => (failed = true));
  runner.runTest((error) => {
    if (error) runner.fail(test, error);
    ours.say('canary', { failed });
  });
}

/** Mocha has `titlePath` only from version 4. */
function titles(runnable) {
  return runnable.titlePath?.() ?? (runnable.parent ? [...titles(runnable.parent), runnable.title] : []);
}

function listen(Mocha, runner) {
  const ours = session;
  const fileOf = (runnable) => runnable.file ?? runnable.parent?.file;
  const report = (outcome) => (test, error) => {
    const details = { milliseconds: test.duration, error, flaky: test.currentRetry?.() > 0 };
    ours.result(fileOf(test), titles(test), outcome, details);
  };
  // Mocha forgets the tests that `.only` leaves out.
  const findOnly = (suite) => {
    [...suite._onlyTests, ...suite._onlySuites].forEach((chosen) => ours.passOver(fileOf(chosen)));
    suite.suites.forEach(findOnly);
  };
  if (runner.suite?._onlyTests) findOnly(runner.suite);
  runner.on('test', (test) => ours.start(fileOf(test), titles(test)));
  runner.on('pass', report('passed'));
  runner.on('fail', report('failed'));
  runner.on('pending', report('skipped'));
  runner.once('end', () => {
    ours.reachLoadedFiles();
    try {
      // In parallel, the tests are loaded in other processes.
      if (!runner.isParallelMode?.()) tryTheCanary(Mocha, runner.suite, ours);
    } catch {
      // Whatever stands in for `it` knows only the project's own tests.
    }
    // A test may abort the runner, which then calls the rest a success.
    if (!runner._abort || runner.failures > 0) ours.end(runner.failures === 0);
    ours.release();
    session = undefined;
  });
}

/** One file that does not load must not hide what the others do. */
async function loadEach(mocha, load, given) {
  const { files } = mocha;
  for (const file of files) {
    mocha.files = [file];
    await load.apply(mocha, given).catch((error) => session.result(file, [], 'failed', { error }));
  }
  mocha.files = files;
}

function adapt(Mocha) {
  const { loadFilesAsync, run } = Mocha.prototype;
  let isRunning = false;
  if (loadFilesAsync) {
    Mocha.prototype.loadFilesAsync = function loadInSession() {
      begin();
      return IS_A_TRIAL && session ? loadEach(this, loadFilesAsync, arguments) : loadFilesAsync.apply(this, arguments);
    };
  }
  Mocha.prototype.run = function runObserved() {
    begin();
    if (!session || isRunning) return run.apply(this, arguments);
    if (IS_A_TRIAL) this.suite.bail(false);
    // The reporter is made with the runner in hand, before any test starts.
    const Reporter = this._reporter;
    this._reporter = new Proxy(Reporter, {
      construct: (_, [runner, ...rest]) => {
        this._reporter = Reporter;
        isRunning = true;
        listen(Mocha, runner);
        runner.once('end', () => (isRunning = false));
        return new Reporter(runner, ...rest);
      },
    });
    return run.apply(this, arguments);
  };
}

module.exports = { adapt };
