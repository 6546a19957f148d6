import { HOLD_MS } from './holds.ts';

/** A status's name is a class that sets `--tone`, which badges, plots and the timeline's dots take. */
export const SHEET = /* css */ `
:root {
  color-scheme: light dark;
  --page: light-dark(#f5f7f9, #0e1319); --card: light-dark(#fff, #171e26); --well: light-dark(#f5f7f9, #10161d);
  --line: light-dark(#dfe4e9, #2a3440); --text: light-dark(#18212b, #e8edf2); --quiet: light-dark(#586574, #9ba8b7);
  --accent: light-dark(#0f766e, #4fd1c0); --on-accent: light-dark(#fff, #06231f); --alert: light-dark(#b42318, #ff9088);
  --mono: ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace;
  --gutter: max(1rem, 50vw - 37rem);
}
.queued, .cancelled { --tone: var(--quiet); }
.running { --tone: light-dark(#1d5fd1, #7db1ff); }
.waiting { --tone: light-dark(#9a5b00, #f2bb5c); }
.completed { --tone: var(--accent); }
.escalated, .refused { --tone: light-dark(#7442c8, #bfa1ff); }
.failed { --tone: var(--alert); }

* { box-sizing: border-box; margin: 0; min-width: 0; }
[hidden] { display: none !important; }
body { background: var(--page); color: var(--text); font: .875rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
main { display: grid; gap: 1rem; padding: 1.75rem var(--gutter) 4rem; }
h1 { font-size: 1.5rem; line-height: 1.25; letter-spacing: -.02em; }
h2 { font-size: 1.0625rem; letter-spacing: -.01em; }
h3, h4 { font-size: .9375rem; }
a { color: var(--accent); text-decoration: none; }
a:hover { text-decoration: underline; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
code, .id { font-family: var(--mono); font-size: .93em; }
h1.id { font-size: 1.375rem; }
.id bdi { white-space: pre-wrap; }
pre { padding: .625rem .75rem; border-radius: .5rem; background: var(--well); font: .78rem/1.55 var(--mono); white-space: pre-wrap; }
pre.code { max-height: 18rem; overflow: auto; }
pre.prose { padding: 0; background: none; font: inherit; font-size: .9375rem; }
pre.exact { font-size: .85rem; direction: ltr; unicode-bidi: bidi-override; }
mark { margin: 0 .125em; padding: 0 .3em; border-radius: .25rem; background: var(--alert); color: var(--card); font: 600 .8em var(--mono); }
.quiet, .more { font-size: .8125rem; }
.quiet { color: var(--quiet); }
.none { color: var(--quiet); opacity: .55; }
.label, th, label { color: var(--quiet); font-size: .75rem; font-weight: 600; }
p.label { margin-bottom: .25rem; }

#top { display: flex; flex-wrap: wrap; align-items: center; gap: 0 2rem; padding: 0 var(--gutter); border-bottom: 1px solid var(--line); background: var(--card); }
#top nav { display: flex; gap: 1.5rem; overflow-x: auto; white-space: nowrap; }
#top nav a { flex: none; padding: 1rem 0 .875rem; border-bottom: 2px solid transparent; color: var(--quiet); font-weight: 550; text-decoration: none; outline-offset: -2px; }
#top nav a:hover, #top nav [aria-current=page] { color: var(--text); }
#top nav [aria-current=page] { border-color: var(--accent); }
#top p { display: flex; gap: 1rem; align-items: baseline; margin-left: auto; }
.brand { display: flex; align-items: center; gap: .5rem; padding: .75rem 0; color: inherit; font-size: 1.0625rem; font-weight: 700; }
.brand img { width: 1.25rem; }
.count { padding: .0625rem .4rem; border-radius: 1rem; background: var(--line); color: var(--text); font-size: .75rem; }

.row { display: flex; flex-wrap: wrap; align-items: center; gap: .25rem .75rem; }
.end, .row .pager { margin-left: auto; }
.stack { display: grid; gap: .75rem; }
main > section.stack:not(.card), main > .row:has(h2) { margin-top: .75rem; }
.card { padding: 1rem 1.125rem; border: 1px solid var(--line); border-radius: .75rem; background: var(--card); box-shadow: 0 1px 2px #0000000a; }
.flagged { box-shadow: inset 3px 0 var(--tone); }
.empty { padding: 3rem 1rem; text-align: center; }
.badge, .notice { background: color-mix(in srgb, var(--tone) 12%, var(--card)); }
.badge { display: inline-block; padding: .0625rem .55rem; border-radius: .75rem; color: var(--tone); font-size: .75rem; font-weight: 600; }
.notice { padding: .625rem 1rem; border: 1px solid color-mix(in srgb, var(--tone) 35%, var(--card)); border-radius: .625rem; }
#stale { position: fixed; right: 1rem; bottom: 1rem; }

.scrolls { padding: 0; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; white-space: nowrap; }
th, td { padding: .625rem 1.125rem; text-align: left; }
th::first-letter { text-transform: uppercase; }
td { border-top: 1px solid var(--line); }
td .id { display: block; min-width: 9rem; max-width: 28rem; }
tbody tr:hover { background: var(--well); }
.figure { text-align: right; font-variant-numeric: tabular-nums; }
.tally { color: var(--tone); font-weight: 600; }
td a:has(strong) { color: inherit; }

.fields { display: flex; flex-wrap: wrap; align-items: end; gap: .5rem; }
label { display: grid; flex: 1 1 8rem; gap: .25rem; }
label.wide { flex: 3 1 12rem; }
input, select, textarea, button, .button { min-height: 2.25rem; padding: .375rem .75rem; border: 1px solid var(--line); border-radius: .5rem; background: var(--card); color: var(--text); font: 400 .875rem/1.5 system-ui, sans-serif; }
textarea { resize: vertical; }
button, .button { display: inline-block; padding-inline: 1rem; font-weight: 600; white-space: nowrap; cursor: pointer; }
button:hover, .button:hover { border-color: var(--quiet); text-decoration: none; }
.primary { border-color: var(--accent); background: var(--accent); color: var(--on-accent); }
.danger { color: var(--alert); }

.control { position: relative; display: inline-flex; }
p + .control { margin-left: auto; }
.control :disabled, .control [aria-disabled] { border: 1px dashed var(--quiet); background: var(--well); color: var(--quiet); opacity: .6; cursor: not-allowed; }
.closed { --tone: var(--quiet); background: var(--page); color: var(--quiet); }
.closed .badge { --tone: var(--quiet); }
.closed button { padding-inline: 0; }
/* Until the script runs, if it ever does, a shield covers each new button. A click on it gives it the focus, which shows the notice. */
.shield { position: absolute; inset: -2px; outline: 0; background: var(--card); opacity: .7; scale: 0; cursor: not-allowed; animation: shield ${HOLD_MS}ms; }
@keyframes shield { from, to { scale: 1; } }
.scripted .shield, details:not([open]) .shield { display: none; }
#ignored { position: fixed; inset: .5rem var(--gutter) auto; z-index: 1; display: none; border-color: var(--tone); font-weight: 600; }
#ignored.shown, body:has(.shield:focus) #ignored { display: block; }
#standing, #calls { display: grid; align-content: start; gap: 1rem; }
#calls:empty { display: none; }

.filters { display: grid; align-items: end; grid-template-columns: 3fr 2fr; gap: .75rem 2.5rem; }
.pager { display: flex; justify-content: end; gap: .5rem; }
.actions { display: flex; flex-wrap: wrap; align-items: start; gap: .5rem; }
.actions [open] { flex-basis: 100%; }
.actions details form { margin-top: .5rem; }
.switch { display: flex; padding: .1875rem; border-radius: .625rem; background: var(--line); }
.switch a { padding: .25rem .75rem; border-radius: .45rem; color: var(--quiet); font-weight: 550; text-decoration: none; }
.switch [aria-current=true] { background: var(--card); color: var(--text); }

.plots { display: grid; grid-template-columns: repeat(4, 1fr); gap: 1rem; }
.plot .label { display: block; }
.plot strong { margin-right: .375rem; font-size: 1.625rem; letter-spacing: -.02em; }
.plot figcaption { margin-bottom: .5rem; }
.plot svg { display: block; width: 100%; height: 5.5rem; margin: .125rem 0 .25rem; overflow: visible; }
.plot path { stroke: var(--line); vector-effect: non-scaling-stroke; }
.plot rect { fill: var(--tone); opacity: .85; }
.plot rect:hover { fill: var(--text); }
.axis { display: flex; justify-content: space-between; color: var(--quiet); font-size: .6875rem; }

.bar { display: block; width: 100%; min-width: 6rem; height: .5rem; border-radius: .25rem; background: var(--line); }
.bar rect { fill: var(--tone); }

.totals { display: grid; grid-template-columns: repeat(auto-fit, minmax(6rem, 1fr)); gap: .75rem; }
.totals dd { font-size: 1.1875rem; font-weight: 650; font-variant-numeric: tabular-nums; }
.timeline { display: grid; gap: .75rem; margin-left: .3rem; padding: 0 0 0 1.25rem; border-left: 2px solid var(--line); list-style: none; }
.timeline > li { position: relative; }
.timeline > li::before { position: absolute; top: 1.4rem; left: calc(-1.25rem - 6px); width: 10px; height: 10px; border-radius: 50%; background: var(--tone); box-shadow: 0 0 0 4px var(--page); content: ''; }
.timeline > li:has(.change)::before { top: .6rem; }
.change { padding: .25rem 1.1875rem; }
.call { gap: .5rem; padding-top: .75rem; border-top: 1px solid var(--line); }
.panes { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(16rem, 100%), 1fr)); gap: .75rem; }

@media (max-width: 64rem) { .plots { grid-template-columns: 1fr 1fr; } }
@media (max-width: 48rem) {
  #top nav { order: 1; flex-basis: 100%; flex-wrap: wrap; gap: 0 1rem; }
  #top nav a { padding: .375rem 0; }
  [method=post] label.wide { flex-basis: 100%; }
  td code.quiet { display: block; }
  .filters { grid-template-columns: 1fr; }
  .plots { gap: .5rem; }
  .plot strong { display: block; font-size: 1.375rem; }
  .card:not(.scrolls, .empty), th, td { padding-inline: .75rem; }
  p.end { flex-basis: 100%; }
}
`;
