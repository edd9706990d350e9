// node graphile.js <drain | latency> <best | default | queues> <count> [queues], with PGHOST, PGUSER and PGDATABASE set.
// `drain` prints the seconds for a backlog of `count` jobs; `latency` prints each job's milliseconds.
import { setTimeout as sleep } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const [mode, tuning, count] = [process.argv[2], process.argv[3], Number(process.argv[4])];
const queue = process.argv[5] ? `'g' || id % ${Number(process.argv[5])}` : "null";
const logger = new Logger(() => () => {});
const best = {
  concurrentJobs: 24,
  maxPoolSize: 25,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
};
// A local queue would take several jobs of one named queue at once. And a worker that asks for the
// next job before the last is deleted waits for its poll, which is 2 seconds by default.
const queues = { concurrentJobs: Math.min(8, Number(process.argv[5])), pollInterval: 1 };
const preset = { worker: { best, queues }[tuning] ?? {} };
const start = (task) => run({ logger, preset, noHandleSignals: true, taskList: { task } });

const utils = await makeWorkerUtils({ logger });
await utils.migrate();
const sql = (text) => utils.withPgClient((client) => client.query(text));

if (mode === "drain") {
  await sql(`select count(*) from graphile_worker.add_jobs(array(
    select ('task', json_build_object('id', id), ${queue}, null, null, null, null, null)::graphile_worker.job_spec
    from generate_series(1, ${count}) id))`);
  await sql("vacuum analyze");
  await sql("checkpoint");
  let [seen, sum, finish] = [0, 0, null];
  const finished = new Promise((resolve) => (finish = resolve));
  const began = performance.now();
  const runner = await start(({ id }) => {
    sum += id;
    if (++seen === count) finish();
  });
  await finished;
  while ((await sql("select from graphile_worker._private_jobs limit 1")).rowCount > 0) await sleep(2);
  const seconds = (performance.now() - began) / 1000;
  if (sum !== (count * (count + 1)) / 2) throw new Error("a job is missing");
  console.log(seconds);
  await runner.stop();
} else {
  let arrive;
  const runner = await start(() => arrive(performance.now()));
  await sleep(500);
  for (let id = 0; id < count; id++) {
    const arrived = new Promise((resolve) => (arrive = resolve));
    const began = performance.now();
    await utils.addJob("task", { id });
    console.log((await arrived) - began);
    await sleep(20);
  }
  await runner.stop();
}
await utils.release();
