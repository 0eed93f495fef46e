// The browser's storage, which may be blocked or full. Then nothing is remembered.

function store(name) {
  return {
    get(key) {
      try {
        return JSON.parse(window[name].getItem(`hermes.${key}`));
      } catch {
        return null;
      }
    },
    /** Null removes the key. */
    set(key, value) {
      try {
        if (value === null) window[name].removeItem(`hermes.${key}`);
        else window[name].setItem(`hermes.${key}`, JSON.stringify(value));
      } catch {
        // The value then lasts as long as the page.
      }
    },
  };
}

export const lasting = store("localStorage");
export const forThisTab = store("sessionStorage");
