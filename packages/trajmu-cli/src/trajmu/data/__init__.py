"""Users' trips and roads, before any model: reading, inspecting and matching them."""
