// The alpha slider. It shows the profile's alpha, which may depend on the query's kind, until it is moved.

import { addListener, getElement } from "./dom.js";

const slider = getElement("alpha");

export class AlphaSlider {
  override = null; // null uses the profile's alpha
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
    addListener("alpha", "input", () => this.setOverride(slider.valueAsNumber));
    addListener("alpha-reset", "click", () => {
      slider.focus();
      this.reset(true);
      onChange();
    });
  }

  get value() {
    return slider.valueAsNumber;
  }

  reset(isEnabled) {
    this.override = null;
    slider.disabled = !isEnabled;
    getElement("alpha-reset").hidden = true;
  }

  setOverride(alpha) {
    if (slider.disabled) return;
    this.showValue(alpha);
    this.override = this.value;
    getElement("alpha-reset").hidden = false;
    this.#onChange();
  }

  showValue(alpha) {
    slider.value = alpha;
    getElement("alpha-value").value = this.value.toFixed(2);
    document.documentElement.style.setProperty("--alpha", this.value); // moves the marker on the tuning curve
  }
}
