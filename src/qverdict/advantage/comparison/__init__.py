"""The coherent learner on a device, against the cheapest measure-first learner known."""
