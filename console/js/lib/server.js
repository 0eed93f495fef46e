import { api } from "./api.js";
import { Feed } from "./feed.js";

/** The server's status, which every page shares. It fires `change`. */
class Server extends EventTarget {
  #feed;

  start() {
    this.#feed = new Feed({
      load: api.status,
      every: 3000,
      changed: () => this.dispatchEvent(new Event("change")),
    });
  }

  get status() {
    return this.#feed?.data;
  }

  get error() {
    return this.#feed?.error;
  }

  /** The main one is first. */
  get agents() {
    return this.status?.agents ?? [];
  }
}

export const server = new Server();
