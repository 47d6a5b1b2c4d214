const [form, answer, status] = document.querySelectorAll('form, #answer, #status');
/** @type {EventSource | undefined} */
let source;

/** Closes the stream, and says why. @param {string} reason */
function stop(reason) {
  source?.close();
  status.textContent = reason;
}

/** Shows an answer from its first word. EventSource resumes by itself after a drop. @param {string} url */
function read(url) {
  stop('Connecting…');
  answer.replaceChildren();
  source = new EventSource(url);
  source.onmessage = (event) => answer.append(JSON.parse(event.data));
  source.addEventListener('connect', () => (status.textContent = 'Answering…'));
  source.addEventListener('gap', () => answer.append(' [words are missing here] '));
  source.addEventListener('done', () => stop('Done.'));
  source.addEventListener('failed', () => stop('The answer failed before its end.'));
  source.onerror = () => {
    status.textContent = source?.readyState === EventSource.CLOSED ? 'The answer cannot be read.' : 'Reconnecting…';
  };
}

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  const question = encodeURIComponent(document.forms[0].question.value);
  const response = await fetch(`/ask?question=${question}`, { method: 'POST' }).catch(() => undefined);
  if (!response?.ok) return stop('The question could not be sent.');
  sessionStorage.answerUrl = await response.text();
  read(sessionStorage.answerUrl);
});
if (sessionStorage.answerUrl) read(sessionStorage.answerUrl);
