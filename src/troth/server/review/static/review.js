// Keys, and sending changes. The server draws and escapes all that users wrote.

const $ = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const isShown = (element) => element.getClientRects().length > 0;

// Sending

function complain(message) {
  $("#problem").hidden = !message;
  $("#problem p").textContent = message;
}

async function post(path, body) {
  const isFile = body instanceof File;
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
    body: isFile ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server did not answer. Nothing you typed is lost; try again.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  const message = refusal.error?.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

// One change at a time, and none while the page is leaving. `work` may return where to go.
function acting(work) {
  return async (event) => {
    event.preventDefault();
    if (document.body.ariaBusy) return;
    document.body.ariaBusy = "true";
    complain("");
    try {
      const place = await work(event.currentTarget);
      if (place) return location.assign(place);
    } catch (error) {
      complain(error.message);
    }
    document.body.ariaBusy = null;
  };
}

$("#problem button").onclick = () => complain("");
// A page that comes back from the browser's cache would show an old revision.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// Undo

const shelf = `troth decisions ${document.body.dataset.reviewer}`;
const decisions = JSON.parse(sessionStorage.getItem(shelf) ?? "[]");
const remember = (kept) => sessionStorage.setItem(shelf, JSON.stringify(kept.slice(-50)));

async function undo({ id, revision, page }) {
  const forget = () => remember(decisions.filter((one) => one.id !== id));
  await post(`/review/items/${id}/undo`, { revision }).catch((error) => {
    if (error.status === 404 || error.status === 409) forget();
    throw error;
  });
  forget();
  return page;
}

const last = decisions.at(-1);
const reviewing = /^\/review(\/audits|\/items\/\w+)?$/.test(location.pathname);
if (last && reviewing && !$("#reopen")) {
  $("#last").hidden = false;
  $("#last span").textContent = `You ${last.status} ${last.name}.`;
  $("#last button").onclick = acting(() => undo(last));
}

// One item

function review(item) {
  const { id, name, onward } = item.dataset;
  const revision = Number(item.dataset.revision);
  const page = location.pathname + location.search;
  $("#reopen")?.addEventListener("click", acting(() => undo({ id, revision, page })));
  $("#reveal")?.addEventListener("click", acting(async () => {
    await post(`/review/items/${id}/reveal`, { revision });
    return page;
  }));
  if (!$("#accept")) return;

  const editor = $("#editor");
  const marks = () => all("[data-claim]:has(:checked)").map((claim) => {
    const action = $(":checked", claim).value;
    const text = action === "correct" ? $("textarea", claim).value : null;
    return { claim: Number(claim.dataset.claim), action, text };
  });

  function refresh() {
    for (const claim of all("[data-claim]")) {
      $("textarea", claim).hidden = !editor.hidden || !$("[value=correct]", claim).checked;
      $(".choice", claim).hidden = !editor.hidden;
    }
    const changed = editor.hidden && marks().some((mark) => mark.action !== "accept");
    $("#accept").hidden = changed || !editor.hidden;
    $("#save").hidden = !$("#accept").hidden;
    $("#edit").ariaExpanded = !editor.hidden;
    $("#edit span").textContent = editor.hidden ? "Edit" : "Cancel";
    $("#pending").textContent = changed
      ? "Saving takes out the wrong claims, and counts the unmarked ones as right."
      : "";
  }

  const decide = (action) => acting(async () => {
    const parts = editor.hidden ? { claims: marks() } : {};
    if (!editor.hidden && action === "correct") parts.answer = $("textarea", editor).value;
    const body = { revision, action, note: $("#note").value, ...parts };
    const saved = await (await post(`/review/items/${id}/decision`, body)).json();
    remember([...decisions, { ...saved, name, page }]);
    return onward;
  });
  $("#accept").onclick = decide("accept");
  $("#reject").onclick = decide("reject");
  $("#save").onclick = decide("correct");
  $("#edit").onclick = () => {
    editor.hidden = !editor.hidden;
    refresh();
    if (!editor.hidden) $("textarea", editor).focus();
  };
  item.addEventListener("change", refresh);
  for (const button of all("[data-use]")) {
    button.onclick = () => {
      $("textarea", button.closest("[data-claim]")).value = button.dataset.use;
      markClaim(button.closest("[data-claim]"), "correct");
    };
  }
}

function markClaim(claim, action) {
  if (!claim || $(".choice", claim).hidden) return;
  $(`[value=${action}]`, claim).click();
  (action === "correct" ? $("textarea", claim) : claim).focus();
}

if ($("#item")) review($("#item"));

// Forms

const valuesOf = (form) => Object.fromEntries([...new FormData(form)].filter(([, one]) => one));

for (const form of all("[data-post]")) {
  form.onsubmit = acting(async () => {
    return (await (await post(form.dataset.post, valuesOf(form))).json()).location;
  });
}

$("#playground")?.addEventListener("submit", acting(async (form) => {
  $("#result").replaceChildren(); // an old result must not stand under a new answer
  $("#result").innerHTML = await (await post("/review/playground", valuesOf(form))).text();
  $("#result").focus();
}));

$("#upload")?.addEventListener("submit", acting(async (form) => {
  const { file, audit } = valuesOf(form);
  $("#uploaded").hidden = true;
  if (file.size > form.dataset.limit) {
    const most = form.dataset.limit / 2 ** 20;
    throw new Error(`That file is over ${most} MiB. Load it with: troth review import`);
  }
  const query = new URLSearchParams({ name: file.name, audit: audit / 100 });
  const { message } = await (await post(`/review/import?${query}`, file)).json();
  $("#uploaded").hidden = false;
  $("#uploaded span").textContent = message;
}));

// Keys

function step(by) {
  const steps = all("[data-step]");
  const at = steps.indexOf(document.activeElement.closest("[data-step]"));
  steps[Math.min(Math.max(at + by, 0), steps.length - 1)]?.focus();
}

const CLAIM_KEYS = { y: "accept", x: "reject", c: "correct" };
$("#show-keys").onclick = () => $("#keys").showModal();
$("#use-keys").checked = !localStorage.getItem("troth keys off");
$("#use-keys").onchange = ({ target }) => {
  localStorage.setItem("troth keys off", target.checked ? "" : "yes");
};

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if ($("#keys").open || event.isComposing) return;
  const typing = target.matches("textarea, select, input:not([type=radio])");
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (key === "Enter" && modified) return all("#save, [data-submit]").find(isShown)?.click();
  if (key === "Escape") {
    complain("");
    return typing && (target.closest("[data-claim]") ?? $("main")).focus({ preventScroll: true });
  }
  if (typing || modified || !$("#use-keys").checked) return;
  if (key === "j" || key === "k") return step(key === "j" ? 1 : -1);
  if (event.repeat) return; // a key that is held down must not decide the next item too
  if (key in CLAIM_KEYS) {
    event.preventDefault();
    return markClaim(target.closest("[data-claim]") ?? $("[data-claim]"), CLAIM_KEYS[key]);
  }
  const control = all("[data-key]").find((one) => one.dataset.key === key && !one.closest("[hidden]"));
  if (!control) return;
  event.preventDefault();
  control.matches("input") ? control.focus() : control.click();
});

for (const time of all("time")) {
  time.title = time.textContent;
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
