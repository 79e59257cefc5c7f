"""The methods. Lu and Lr are mean losses on a forget and a retain batch, θ0 is the trained model,
and d is the adapter's distance. Epoch counts suit a training of 30 to 50 epochs, and
:meth:`unlearn.Recipe.scale` fits them to any other.
"""
