FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/ridgeline \
    && /opt/ridgeline/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source

FROM python:3.11-slim
RUN useradd --system --uid 999 --create-home --home-dir /var/lib/ridgeline ridgeline
COPY --from=build /opt/ridgeline /opt/ridgeline
ENV PATH=/opt/ridgeline/bin:$PATH RIDGELINE_HOME=/var/lib/ridgeline PYTHONUNBUFFERED=1
USER ridgeline
WORKDIR /var/lib/ridgeline
EXPOSE 8000
CMD ["ridgeline", "web", "--bind", "0.0.0.0:8000"]
