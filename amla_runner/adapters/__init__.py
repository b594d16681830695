"""`SandboxTool` in the shapes that frameworks take. Adapters convert, and decide nothing.

Nothing here is public: reach them through `SandboxTool` and `amla mcp`.
"""
