/** Something that is read from the server again and again, but never while the tab is hidden. */
export class Feed {
  /** The latest answer. It stays through later failures, except one that says it is gone. */
  data = undefined;
  error = null;
  #options;
  #timer;
  #round = 0;

  /**
   * @param {object} options
   * @param {() => Promise<any>} options.load
   * @param {() => void} options.changed Called after each answer or failure.
   * @param {number} options.every Milliseconds from an answer to the next request.
   * @param {(data: any) => boolean} [options.final] Whether an answer can't change any more.
   * @param {AbortSignal} [options.signal] Ends it.
   */
  constructor(options) {
    this.#options = options;
    const { signal } = options;
    const resume = () => (document.hidden ? clearTimeout(this.#timer) : this.refresh());
    document.addEventListener("visibilitychange", resume, { signal });
    signal?.addEventListener("abort", () => clearTimeout(this.#timer));
    this.refresh();
  }

  /** Reads it now. The answer to an earlier request is then ignored. */
  async refresh() {
    const { load, changed, every, final, signal } = this.#options;
    const round = ++this.#round;
    clearTimeout(this.#timer);
    const outcome = await load().then(
      (data) => ({ data, error: null }),
      (error) => ({ data: error.status === 404 ? undefined : this.data, error }),
    );
    if (round !== this.#round || signal?.aborted) return;
    Object.assign(this, outcome);
    if (!document.hidden && (this.error || !final?.(this.data))) {
      this.#timer = setTimeout(() => this.refresh(), every);
    }
    changed();
  }
}
