"""Serve a LangChain runnable over A2A, and let it call any A2A agent."""
