TEXT = "shoes: off"
