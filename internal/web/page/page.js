// @ts-check
// The status page. What the job reports only ever becomes text, never markup.

import { drawChart } from "./chart.js";

/**
 * @typedef {object} Table
 * @property {string} name
 * @property {string} state
 * @property {string} [reason]
 * @property {string} [waiting]
 * @property {string} [copy]
 * @property {string} [warning]
    * @property {string} [source]
 * @property {string} [sink]
 * @property {number} [pending_repairs]
 * @property {number} rows_copied
  * @property {number} rows_estimated
 * @property {number} [rows_per_second]
 * @property {number} [seconds_left]
 */

/** @typedef {{for: string, table?: string, since: string, holder?: string}} Wait */

/** @typedef {{source?: string, sink?: string, state: string, healthy: boolean, position: string, lag_seconds: number | null}} Pipeline */

/**
 * @typedef {object} Status
 * @property {string} job
 * @property {string} state
 * @property {boolean} healthy
 * @property {string[]} problems
 * @property {string} position
 * @property {number | null} lag_seconds
 * @property {number | null} checkpoint_age_seconds
   * @property {Wait[]} [waits]
 * @property {{position: string, held_by?: string, purge_seconds?: number}} [needed_log]
 * @property {{name: string, held_bytes: number}[]} [slots]
 * @property {Table[]} tables
 * @property {Pipeline[]} [pipelines]
 */

/** @typedef {{seconds: number, lag_seconds: number | null, rows_per_second: number}} Point */

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const PAGE_SIZE = 50;
const MAX_LINES = 5;
/** What needs attention comes first. */
const STATES = ["parked", "suspect", "backfilling", "pending", "live", "absent"];

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;

/** @type {{job: string, tables: Table[], page: number, rows: string, answeredAt: Date | null}} */
const view = { job: "", tables: [], page: 0, rows: "", answeredAt: null };

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const filter = /** @type {HTMLInputElement} */ (byId("filter"));

/**
 * Spells out the characters that would be invisible or reorder their neighbours.
 * @param {string} text
 * @returns {string}
 */
function visible(text) {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/**
 * Leaves unchanged text alone, so that it can be selected.
 * @param {string} id
 * @param {string} text
 * @returns {void}
 */
function setText(id, text) {
  if (byId(id).textContent !== visible(text)) byId(id).textContent = visible(text);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return node;
}

/** @type {(seconds: number) => string} */
function duration(seconds) {
  if (seconds < 120) return `${compact(seconds)} s`;
  return seconds < 7200 ? `${whole(seconds / 60)} min` : `${compact(seconds / 3600)} h`;
}

/** @type {(table: Table) => string} */
const stateOf = (table) => (table.warning && table.state === "live" ? "suspect" : table.state);

/** @type {(table: Table) => (Node | string)[]} */
function detail(table) {
  if (table.pending_repairs && table.state === "live" && !table.warning) return [`${compact(table.pending_repairs)} pending repairs`];
  if (table.state !== "backfilling" || table.waiting) return [table.warning || table.waiting || table.reason || (table.copy ? `→ ${table.copy}` : "")];
  const { rows_copied: copied, rows_estimated: estimated } = table;
  const bar = document.createElement("progress");
  bar.value = Math.min(0.99, copied / Math.max(1, estimated));
    return [bar, [
    copied < estimated ? `${compact(copied)} of about ${compact(estimated)} rows` : `${compact(copied)} rows`,
    table.rows_per_second && `${compact(table.rows_per_second)} a second`,
    table.seconds_left && `${duration(table.seconds_left)} left`,
  ].filter(Boolean).join(", ")];
}

/** @type {(of: {source?: string, sink?: string}) => string} */
const pipelineOf = (of) => [of.source, of.sink].filter(Boolean).join(" → ");

/** @type {(table: Table) => string} */
const titleOf = (table) => (pipelineOf(table) ? `${table.name} (${pipelineOf(table)})` : table.name);

/** @type {(pipelines: Pipeline[]) => void} */
function showPipelines(pipelines) {
  byId("pipelines-card").hidden = pipelines.length === 0;
  byId("pipelines").replaceChildren(...pipelines.map((pipeline) => element("tr", "",
    element("td", "", pipelineOf(pipeline)),
    element("td", "", element("span", `badge ${pipeline.healthy ? "healthy" : "unhealthy"}`, pipeline.state)),
    element("td", "", `${pipeline.lag_seconds === null ? "–" : duration(pipeline.lag_seconds)} at ${pipeline.position || "–"}`),
  )));
}

/** @returns {void} */
function showTables() {
  const wanted = filter.value.trim().toLowerCase();
  const matching = view.tables.filter((table) => titleOf(table).toLowerCase().includes(wanted) || stateOf(table) === wanted);
  const lastPage = Math.max(0, Math.ceil(matching.length / PAGE_SIZE) - 1);
  view.page = Math.max(0, Math.min(view.page, lastPage));
  const first = view.page * PAGE_SIZE;
  const shown = matching.slice(first, first + PAGE_SIZE);

  setText("range", shown.length ? `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(matching.length)}` : "No tables");
  byId("previous").toggleAttribute("disabled", view.page === 0);
  byId("next").toggleAttribute("disabled", view.page === lastPage);
  const rows = JSON.stringify(shown);
  if (rows === view.rows) return;
  view.rows = rows;
  byId("tables").replaceChildren(...shown.map((table) => element("tr", "",
    element("td", "", titleOf(table)),
    element("td", "", element("span", `badge ${stateOf(table)}`, stateOf(table))),
    element("td", "", ...detail(table)),
  )));
}

/**
 * @param {string} health
 * @param {string[]} problems
 * @returns {void}
 */
function showHealth(health, problems) {
  document.title = `${health} · ${view.job} · tailrace`;
  setText("health", health);
  byId("health").className = `badge ${health}`;
  document.querySelector("main")?.classList.toggle("stale", health === "unreachable");

    byId("problems").className = health;
  showList("problems", problems);
}

/** @type {(id: string, items: string[]) => void} */
function showList(id, items) {
  const lines = items.slice(0, MAX_LINES);
  if (items.length > lines.length) lines.push(`and ${whole(items.length - lines.length)} more`);
  const list = byId(id);
  list.hidden = lines.length === 0;
  if (list.textContent !== visible(lines.join(""))) list.replaceChildren(...lines.map((line) => element("li", "", line)));
}

/** @type {(wait: Wait) => string} */
const describeWait = (wait) => [
  `Waiting for ${wait.for}`, wait.table && `on ${wait.table}`, `since ${new Date(wait.since).toLocaleString()}`, wait.holder && `held by ${wait.holder}`,
].filter(Boolean).join(", ");

/** @type {(status: Status) => void} */
function showNeededLog({ needed_log: log, slots = [] }) {
  const parts = slots.map((slot) => `${compact(slot.held_bytes / 2 ** 20)} MiB in the slot ${slot.name}`);
  if (log) parts.push(log.held_by ? `${log.position}, for ${log.held_by}` : log.position);
  if (log?.purge_seconds !== undefined) parts.push(`the source may purge it in ${duration(log.purge_seconds)}`);
  byId("held").hidden = parts.length === 0;
  setText("needed", parts.join("; "));
}

/** @type {(status: Status) => void} */
function showStatus(status) {
  view.job = status.job;
  view.tables = status.tables.sort((a, b) => STATES.indexOf(stateOf(a)) - STATES.indexOf(stateOf(b)));
  const waiting = status.state === "standby" || status.state === "starting";
  showHealth(status.healthy ? "healthy" : waiting ? status.state : "unhealthy", status.problems);
  setText("job", status.job);
  setText("state", status.state);
  setText("position", status.position || "–");
  setText("lag", status.lag_seconds === null ? "–" : duration(status.lag_seconds));
  setText("checkpoint", status.checkpoint_age_seconds === null ? "–" : `${duration(status.checkpoint_age_seconds)} ago`);
  byId("summary").replaceChildren(...STATES.flatMap((state) => {
    const count = view.tables.filter((table) => stateOf(table) === state).length;
    return count ? [element("span", `badge ${state}`, `${whole(count)} ${state}`)] : [];
      }));
  showList("waits", (status.waits ?? []).map(describeWait));
  showNeededLog(status);
  showPipelines(status.pipelines ?? []);
  showTables();
}

/** @type {(points: Point[]) => void} */
function showHistory(points) {
  const last = points.at(-1);
  const now = last?.seconds ?? 0;
  setText("throughput", last ? `${whole(last.rows_per_second)} rows/s` : "–");
  drawChart(byId("lag-chart"), points.map((p) => ({ age: now - p.seconds, value: p.lag_seconds })), duration);
  drawChart(byId("throughput-chart"), points.map((p) => ({ age: now - p.seconds, value: p.rows_per_second })), compact);
}

/** @type {(route: string) => Promise<unknown>} */
async function get(route) {
  const response = await fetch(route, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

/** @returns {Promise<void>} */
async function poll() {
  try {
    const [status, points] = await Promise.all([get("status"), get("history")]);
    showStatus(/** @type {Status} */ (status));
    showHistory(/** @type {Point[]} */ (points));
    view.answeredAt = new Date();
  } catch (error) {
    const since = view.answeredAt ? ` What is shown dates from ${view.answeredAt.toLocaleString()}.` : "";
    showHealth("unreachable", [`The job doesn't answer (${error instanceof Error ? error.message : error}).${since}`]);
  }
  setTimeout(poll, POLL_MS);
}

/** @type {(page: number) => void} */
function turnTo(page) {
  view.page = page;
  showTables();
}

filter.addEventListener("input", () => turnTo(0));
byId("previous").addEventListener("click", () => turnTo(view.page - 1));
byId("next").addEventListener("click", () => turnTo(view.page + 1));
poll();
