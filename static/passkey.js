// A submit button with data-passkey="PATH" gets options from that path, has a passkey answer them,
// and then sends its form with the answer in the field _passkey.

const field = "_passkey";

const toBytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

function toText(bytes) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

// Refusal is an error whose message is written for the reader.
class Refusal extends Error {}

async function fetchOptions(form, button) {
  const body = new URLSearchParams(new FormData(form));
  if (button.name) body.append(button.name, button.value);
  // Without these it is not the form itself: it claims no key, and is not kept if the session has ended.
  for (const name of ["_once", "_author", field]) body.delete(name);
  const response = await fetch(button.dataset.passkey, { method: "POST", body, redirect: "manual" }).catch(() => {
    throw new Refusal("The server could not be reached. Try again.");
  });
  if (response.type === "opaqueredirect") throw new Refusal("You need to sign in again. Reload the page.");
  const answer = await response.json().catch(() => ({}));
  if (answer.publicKey) return answer.publicKey;
  throw new Refusal(answer.error ?? `The server answered HTTP ${response.status}. Reload the page, and try again.`);
}

async function runCeremony(options) {
  const host = options.rpId ?? options.rp.id;
  if (location.hostname !== host) throw new Refusal(`Passkeys need this server's host name. Open it at ${host}.`);
  if (!window.PublicKeyCredential) throw new Refusal("This browser does not support passkeys.");
  const publicKey = { ...options, challenge: toBytes(options.challenge) };
  for (const list of ["allowCredentials", "excludeCredentials"]) {
    publicKey[list] = options[list]?.map((key) => ({ ...key, id: toBytes(key.id) }));
  }
  if (!options.user) return navigator.credentials.get({ publicKey });
  publicKey.user = { ...options.user, id: toBytes(options.user.id) };
  return navigator.credentials.create({ publicKey });
}

// Not credential.toJSON, which some password managers' credentials lack.
function encode({ id, rawId, type, response }) {
  const parts = { transports: response.getTransports?.() };
  for (const name of ["clientDataJSON", "attestationObject", "authenticatorData", "signature", "userHandle"]) {
    if (response[name]) parts[name] = toText(response[name]);
  }
  return JSON.stringify({ id, rawId: toText(rawId), type, response: parts });
}

const failures = {
  NotAllowedError: "No passkey was used: it was cancelled, or took too long. Try again.",
  InvalidStateError: "This device already has a passkey for your account.",
  ConstraintError: "This device cannot keep a passkey behind a PIN, fingerprint or face.",
  NotSupportedError: "This browser or device does not support passkeys.",
};

function showFailure(button, error) {
  const browsers = failures[error.name] ?? `The passkey failed: ${error.message}`;
  const text = error instanceof Refusal ? error.message : browsers;
  const fault = Object.assign(document.createElement("p"), { className: "fault passkey-fault", textContent: text });
  fault.setAttribute("role", "alert");
  button.after(fault);
  fault.scrollIntoView({ block: "nearest" });
}

// A live page may have replaced the form while the reader was at their device.
function stillShown(button) {
  if (button.isConnected) return button;
  const isSame = (other) => other.dataset.passkey === button.dataset.passkey && other.value === button.value;
  return [...document.querySelectorAll("[data-passkey]")].find(isSame);
}

let isAsking = false;
let isSending = false;

function send(button, response) {
  const { form } = button;
  const input = form.elements[field] ?? Object.assign(document.createElement("input"), { type: "hidden", name: field });
  input.value = response;
  form.append(input);
  isSending = true;
  try {
    form.requestSubmit(button);
  } finally {
    isSending = false;
  }
}

async function ask(form, pressed) {
  isAsking = true;
  pressed.classList.add("busy");
  for (const fault of document.querySelectorAll(".passkey-fault")) fault.remove();
  try {
    const ceremony = fetchOptions(form, pressed).then(runCeremony);
    const credential = await ceremony.finally(() => pressed.classList.remove("busy"));
    const button = stillShown(pressed);
    if (button) send(button, encode(credential));
  } catch (error) {
    showFailure(stillShown(pressed) ?? pressed, error);
  } finally {
    isAsking = false;
  }
}

// On the window, so that it comes before the listeners that take a submit for a form on its way.
addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (isSending) return;
  if (form.elements[field]) form.elements[field].value = ""; // an earlier press's answer
  if (!submitter?.dataset.passkey) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  if (!isAsking) ask(form, submitter);
}, { capture: true });
