"""The Python interface: thin calls over the model, and the objects that they return."""
