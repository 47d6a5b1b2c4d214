// Makes one press of a button do its work once.

/**
 * Ignores all but the first click of a double click, and the repeats of an Enter key that is held
 * down. This covers the whole page, because the first click may put another button, such as a
 * dialog's, under the pointer.
 */
export function ignoreRepeatedPresses() {
  /** @param {Event} event */
  const ignore = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener('click', (event) => event.detail > 1 && ignore(event), { capture: true });

  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const isTyping = event.target instanceof HTMLTextAreaElement && !event.ctrlKey && !event.metaKey;
    if (event.key === 'Enter' && event.repeat && !isTyping) ignore(event);
  };
  addEventListener('keydown', onkeydown, { capture: true });
}

/**
 * Runs `action`, unless the one that `button` last started is still running.
 *
 * @param {Element} button
 * @param {() => Promise<unknown>} action
 */
export async function unlessBusy(button, action) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = 'true'; // A button that is really disabled would lose the focus.
  try {
    await action();
  } finally {
    button.ariaDisabled = null;
  }
}
